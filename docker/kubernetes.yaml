# Two nodes of eight GPUs, as an indexed Job. It needs Kubernetes 1.31 or later, NVIDIA's device plugin,
# the image in a registry that the cluster can reach, and the data set in the volume's folder datasets.
#
#   kubectl create secret generic rgat-job --from-literal token="$(openssl rand -hex 32)"
#   kubectl apply -f docker/kubernetes.yaml
#
# For another number of nodes, change completions, parallelism and --num_nodes together.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rgat
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 4Ti
---
# This gives the first pod the name rgat-0.rgat.
apiVersion: v1
kind: Service
metadata:
  name: rgat
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: rgat
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rgat
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # When one node fails, all exit, and each counts towards this limit.
  backoffLimit: 8
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # After a pre-emption every node exits with 143, and the new pods resume from the checkpoint.
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
      - action: Ignore
        onExitCodes: { operator: In, values: [143] }
      # Trying again helps neither a wrong flag nor a missed target.
      - action: FailJob
        onExitCodes: { operator: In, values: [2, 3] }
  template:
    spec:
      subdomain: rgat
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: rgat
          image: rgat
          args:
            - train
            - --config=/opt/rgat/configs/full-8xh100.yaml
            - --path=/volume/datasets
            - --out_dir=/volume/run
            - --resume
            - --num_nodes=2
            - --node_rank=$(NODE_RANK)
            - --master_addr=rgat-0.rgat
            - --rpc_timeout=900 # the pods may start minutes apart
            - --metrics_addr=:9400 # only node 0 serves them
            - --log_format=json
          env:
            - name: NODE_RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: RGAT_JOB_TOKEN
              valueFrom:
                secretKeyRef: { name: rgat-job, key: token }
          ports:
            - { name: metrics, containerPort: 9400 }
          resources:
            limits:
              nvidia.com/gpu: 8
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: volume, mountPath: /volume }
            - { name: shm, mountPath: /dev/shm }
      volumes:
        - name: volume
          persistentVolumeClaim: { claimName: rgat }
        - name: shm
          emptyDir: { medium: Memory, sizeLimit: 1Gi }
