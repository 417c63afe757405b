# A KubeRay job whose workers scale from zero to 1,000 CPUs, and whose cluster ends with it.
# docs/how-to/cloud.md has the steps.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pmt-ray
spec:
  entrypoint: pmt run /opt/pmt-ray/studies/quickstart.yaml --out s3://YOUR_BUCKET/quickstart
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # A new try goes on from what is stored.
  submitterPodTemplate:  # KubeRay's own would have the head's image, but not its login.
    spec:
      restartPolicy: Never
      imagePullSecrets: [{name: pmt-ray-registry}]
      containers:
        - name: submitter
          image: YOUR_REGISTRY/pmt-ray
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "1", memory: 1Gi}
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 120}
    headGroupSpec:
      serviceType: ClusterIP  # Nothing outside Kubernetes can reach it.
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          imagePullSecrets: [{name: pmt-ray-registry}]
          containers:
            - name: head
              image: YOUR_REGISTRY/pmt-ray
              envFrom: [{secretRef: {name: pmt-ray-storage}}]  # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
              resources:
                requests: {cpu: "6", memory: 24Gi}
                limits: {cpu: "6", memory: 24Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 125
        rayStartParams: {}
        template:
          spec:
            imagePullSecrets: [{name: pmt-ray-registry}]
            containers:
              - name: worker
                image: YOUR_REGISTRY/pmt-ray
                envFrom: [{secretRef: {name: pmt-ray-storage}}]
                resources:
                  requests: {cpu: "8", memory: 12Gi}
                  limits: {cpu: "8", memory: 12Gi}
