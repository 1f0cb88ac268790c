# Converges a large inventory from eight pods. The image holds kst, ssh and the project in /project.
apiVersion: batch/v1
kind: Job
metadata:
  name: kst-converge
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  # A shard that fails is tried once more, and does not stop the others.
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: kst
          image: registry.example.com/kst-project:1
          workingDir: /project
          command:
            - sh
            - -c
            - exec kst converge all --shard "$(( JOB_COMPLETION_INDEX + 1 ))/8" --ssh-config /etc/kst-ssh/config --format jsonl
          volumeMounts:
            - { name: ssh, mountPath: /etc/kst-ssh, readOnly: true }
      volumes:
        # Holds `config`, and the key and known hosts that it names.
        - name: ssh
          secret: { secretName: kst-ssh, defaultMode: 0400 }
