# Write secrets.env beside this file, as docs/deployment.md shows, name your image, and run: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - weir.yaml
images:
  - name: weir
    newName: registry.example.com/weir
    newTag: 0.2.0
secretGenerator:
  - name: weir
    envs: [secrets.env]
    # A new name would restart the pods one by one, and nodes with different secrets refuse each other.
    options: { disableNameSuffixHash: true }
