import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { HutchError } from '../../src/protocol/errors.js'
import { buildArchive } from './archive.js'
import { prepareContext } from './context.js'

const USAGE = `Usage: npm run image -- [--template NAME]… [--output FILE | --context-only]

  --template NAME  A built-in template to carry besides base: code-interpreter or browser
  --output FILE    Where the OCI archive goes (default: hutch-image.tar)
  --context-only   Prints the folder to give to another builder, and builds nothing`

try {
  const { values } = parseArgs({
    options: {
      template: { type: 'string', multiple: true, default: [] },
      output: { type: 'string', default: 'hutch-image.tar' },
      'context-only': { type: 'boolean' },
      help: { type: 'boolean' },
    },
  })
  if (values.help) console.log(USAGE)
  else if (values['context-only']) console.log(await prepareContext(values.template))
  else {
    await buildArchive(await prepareContext(values.template), resolve(values.output))
    console.log(resolve(values.output))
  }
} catch (error) {
  console.error(error instanceof HutchError ? `${error.message}\n${error.hint}` : `${error}`)
  process.exitCode = 1
}
