interface:
  display_name: Orchestrate
  short_description: Turn a goal into one checked, merged branch
policy:
  allow_implicit_invocation: false
