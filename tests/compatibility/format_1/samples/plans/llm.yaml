format_version: 1
requirement: Arithmetic word problems
size: 4
planner: scripted
subtasks:
- name: sums
  description: Math word problems
  modality: text
  answer_type: any
  quota: 4
  sources:
  - dataset: sums
    steps:
    - tool: rewrite_question
      arguments:
        guidance: Be formal.
    - tool: add_choices
      arguments:
        count: 3
    similarity: 1.0
    ratings:
      alignment: 5
      robustness: 5
      signal_preservation: 5
