format_version: 1
requirement: Arithmetic word problems
size: 4
planner: none
subtasks:
- name: Arithmetic word problems
  description: Arithmetic word problems
  modality: text
  answer_type: any
  quota: 4
  sources:
  - dataset: sums
    steps: []
    similarity: 0.89
