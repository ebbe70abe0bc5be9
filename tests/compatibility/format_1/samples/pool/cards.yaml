format_version: 1
cards:
  places:
    description: places
    licence: CC0
    use: true
  sums:
    description: sums. Math word problems. Multi-step arithmetic reasoning with numbers
    licence: CC0
    use: true
