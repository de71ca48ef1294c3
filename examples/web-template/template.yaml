name: web
description: A page, already being served
capabilities: [ports, readOnlyFiles]
commands:
  count:
    description: Counts the lines of the page that have a text in them.
    run: [grep, -cF, --, "{text}", index.html]
    args: { text: string }
