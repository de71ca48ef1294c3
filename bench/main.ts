// `npm run bench [-- --only NAME] [FOLDER]`: each figure beside its baseline, from the same run.
import { rmSync } from 'node:fs'
import { cpus } from 'node:os'
import { basename, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { Session } from 'hutch'
import { BACKEND_NAMES } from '../src/protocol/sandbox-names.js'
import { benchApp } from './app.js'
import { benchNamespace, benchVmCommands } from './commands.js'
import { benchIdleGhosts, benchWake } from './ghosts.js'
import { clientEnv, hutch, sampleProject, scratch, setPoolSize } from './measure.js'
import { benchManyFiles, benchManySandboxes } from './scale.js'
import { benchFirstRequest, benchFirstToken, benchHarnesses } from './sessions.js'
import { benchMemory, benchStarts } from './starts.js'
import { benchCodeInterpreter } from './templates.js'
import { benchDaemonMemory, benchFiles } from './transfers.js'

const { values, positionals } = parseArgs({
  options: { only: { type: 'string', multiple: true } },
  allowPositionals: true,
})
const folder = positionals[0] ? resolve(process.env.INIT_CWD ?? '.', positionals[0]) : sampleProject(2000)

const PARTS: Record<string, () => Promise<void>> = {
  starts: benchStarts,
  'code-interpreter': benchCodeInterpreter,
  memory: benchMemory,
  namespace: benchNamespace,
  commands: benchVmCommands,
  files: benchFiles,
  token: benchFirstToken,
  harnesses: benchHarnesses,
  request: () => benchFirstRequest(folder),
  wake: benchWake,
  'idle-ghosts': benchIdleGhosts,
  app: benchApp,
  'many-files': benchManyFiles,
  async 'many-sandboxes'() {
    for (const backend of BACKEND_NAMES) await benchManySandboxes(backend)
  },
  async large() {
    for (const backend of BACKEND_NAMES) await benchDaemonMemory(backend)
  },
}

try {
  setPoolSize(0)
  for (const backend of BACKEND_NAMES) await hutch(['doctor', '--fix', '--backend', backend])
  console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}, ${basename(folder)}\n`)
  for (const name of values.only ?? Object.keys(PARTS)) {
    const part = PARTS[name]
    if (!part) throw new Error(`There is no part "${name}". There are: ${Object.keys(PARTS).join(', ')}.`)
    await part()
  }
} finally {
  // Only the daemon can remove files that belong to subordinate ids.
  for (const { id } of await Session.list({ clientEnv })) await Session.remove(id, { clientEnv })
  await hutch(['stop'])
  rmSync(scratch, { recursive: true })
}
process.exit()
