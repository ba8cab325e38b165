# Values for Dask Gateway's Helm chart, whose clusters then run ssel-dask.
# Set the image. Then, with the AWS_* variables in store.env and a long random text in password.txt:
#
#   kubectl create secret generic ssel-store --from-env-file store.env
#   helm install dask-gateway dask-gateway --repo https://helm.dask.org --values deploy/gateway/values.yaml \
#       --set-string gateway.auth.simple.password="$(cat password.txt)"
#   kubectl port-forward service/traefik-dask-gateway 8000:80 &
#   export DASK_GATEWAY__AUTH__KWARGS__PASSWORD="$(cat password.txt)"
#   ssel-dask fit soil.csv --responses Cd,Co,Cu --out s3://lab/run --gateway http://127.0.0.1:8000 \
#       --workers 8 --gateway-option worker_memory=8
gateway:
  auth:
    # One shared password suits a trial. For a team, use the chart's jupyterhub or kerberos type.
    type: simple
  backend:
    image:
      name: registry.example.org/ssel-dask
      tag: 0.3.0
    worker:
      extraContainerConfig:
        envFrom:
          - secretRef: {name: ssel-store}
  extraConfig:
    ssel-dask: |
      from dask_gateway_server.options import Float, Options

      # Without a password, the simple type lets anyone in.
      simple = c.DaskGateway.authenticator_class == "dask_gateway_server.auth.SimpleAuthenticator"
      if simple and not c.SimpleAuthenticator.get("password"):
          raise SystemExit("Set gateway.auth.simple.password.")

      # Gateway's defaults are dask-scheduler and dask-worker, which Dask no longer installs.
      c.ClusterConfig.scheduler_cmd = ["dask", "scheduler"]
      c.ClusterConfig.worker_cmd = ["dask", "worker"]

      # A fit that is killed outright cannot stop its cluster.
      c.ClusterConfig.idle_timeout = 1800

      c.Backend.cluster_options = Options(
          Float("worker_memory", default=4, min=1, max=64, label="GiB for each worker"),
          handler=lambda options: {"worker_memory": int(options.worker_memory * 2**30)},
      )

traefik:
  service:
    # The chart's default is a public load balancer.
    type: ClusterIP
