apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - gateway.yaml
  # To judge on Triton, add this, and the `engines` section of assay.yaml.
  # - triton.yaml
  # To retrain the router on traffic each night, add this, and the claims that it names.
  # - retrain.yaml
configMapGenerator:
  - name: assay
    files: [assay.yaml]
    # The gateway reloads the file when it changes, so its pods need not be replaced.
    options: {disableNameSuffixHash: true}
# Name the images as you pushed them.
images:
  - {name: assay, newName: registry.example.com/assay, newTag: 0.1.0}
  - {name: assay-trainer, newName: registry.example.com/assay-trainer, newTag: 0.1.0}
  - {name: assay-triton, newName: registry.example.com/assay-triton, newTag: 0.1.0}
