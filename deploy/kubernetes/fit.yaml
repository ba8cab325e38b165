# A fit as a job of the Dask operator, which starts a cluster for it and removes that when the fit ends.
# Set the image, the table, the responses and --out. Then, with the AWS_* variables in store.env:
#
#   kubectl create secret generic ssel-store --from-env-file store.env
#   kubectl apply -f deploy/kubernetes/fit.yaml
#   kubectl logs -f ssel-fit-runner
#
# Whoever reaches a scheduler can run code on it. The policy comes first, so that it is never unguarded.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ssel-fit
spec:
  podSelector: &own-pods
    matchLabels:
      dask.org/cluster-name: ssel-fit
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *own-pods
        # The operator asks the scheduler to retire workers.
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
---
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: ssel-fit
spec:
  job:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: fit
          image: &image registry.example.org/ssel-dask:0.3.0
          # The operator sets DASK_SCHEDULER_ADDRESS here and on the workers.
          command: [ssel-dask, fit, "s3://lab/soil.csv", --responses, "Cd,Co,Cu", --out, "s3://lab/run"]
          env:
            # This pod can start long before the scheduler's.
            - {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 300s}
          envFrom: &credentials
            - secretRef: {name: ssel-store}
          resources: &resources
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &unprivileged
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          containers:
            - name: scheduler
              image: *image
              command: [dask, scheduler]
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {path: /health, port: http-dashboard}
              resources: *resources
              securityContext: *unprivileged
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: ssel-fit
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
            - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
      worker:
        replicas: 8
        spec:
          automountServiceAccountToken: false
          containers:
            - name: worker
              image: *image
              command: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 4GiB]
              envFrom: *credentials
              resources: *resources
              securityContext: *unprivileged
