"""What users call: chain_pipeline, Run, ChainRegressor, evaluate and the demo."""
