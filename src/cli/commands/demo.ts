import { cpSync, mkdtempSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { printPatch } from '../diff-view.js'
import { interruptSignal } from '../interrupt.js'
import { openSession } from '../open.js'
import { serveScript } from '../scripted-model.js'
import { PROGRAM, paint, say } from '../terminal.js'
import { play, TurnView } from '../turn-view.js'

const PROMPT = 'Fix the failing test'

export async function demo(): Promise<void> {
  say(paint('bold', 'Hutch demo: a small project with a failing test is repaired in a VM that has no network.'))
  say('The model is scripted, so no key is needed. The VM, the tools, the broker and the diff are real.')
  say('Its commands are approved for you here. In a real run, Hutch asks before each one.\n')

  const dir = mkdtempSync(join(tmpdir(), 'hutch-demo-'))
  cpSync(fileURLToPath(new URL('../demo', import.meta.url)), dir, { recursive: true })
  using model = await serveScript()
  const signal = interruptSignal()
  const clientEnv = { ...process.env, HUTCH_SCRIPTED_URL: model.url }
  await using session = await openSession({ dir, model: 'scripted/demo', clientEnv, signal, approve: () => true })

  say(`\n${paint('bold', 'You:')} ${PROMPT}\n\n${paint('bold', 'Scripted model:')}`)
  const view = new TurnView()
  const failure = await play(session.turn(PROMPT, { signal }), (event) => view.show(event))
  if (failure) throw failure

  say(`\n${paint('bold', 'The diff.')} ${dir} is untouched until you run "${PROGRAM} apply ${session.id}".\n`)
  printPatch((await session.diff()).patch)
  say(`\n${paint('bold', 'To go on with a real model and your own project:')}`)
  say('  export ANTHROPIC_API_KEY=…    # or OPENAI_API_KEY, or XAI_API_KEY')
  say(`  ${PROGRAM} run "${PROMPT}" --dir path/to/project`)
}
