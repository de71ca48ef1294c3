import { cancelled, HutchError } from '../../protocol/errors.js'
import type { SessionEvent } from '../../protocol/events.js'
import type { ApprovalRequest, OpenOptions, Session, TurnOptions } from '../../sdk/session.js'
import { sayLeftOut, summarise } from '../diff-view.js'
import { interruptSignal } from '../interrupt.js'
import { openSession, resumeSession } from '../open.js'
import { canAsk, confirm, PROGRAM, paint, printJson, say, showProgress } from '../terminal.js'
import { commandBlock, TurnView } from '../turn-view.js'

export interface RunFlags extends Pick<OpenOptions, 'dir' | 'model' | 'harness' | 'backend' | 'include' | 'sudo'> {
  resume?: string
  approve: 'ask' | 'all' | 'none'
  maxSteps?: number
  timeout?: number
  json?: boolean
}

export async function run(
  prompt: string,
  { resume, approve, maxSteps, timeout, json, ...rest }: RunFlags,
): Promise<void> {
  if (!prompt.trim()) throw new HutchError('invalid_argument', 'The prompt is empty.', 'Say what the agent should do.')
  const signal = interruptSignal()
  const options = { ...rest, signal, approve: approver(approve, { showCommand: Boolean(json) }) }
  await using session = await (resume === undefined ? openSession(options) : resumeSession(resume, options))
  if (!json) say(paint('dim', `Session ${session.id}\n`))

  const view = new TurnView()
  const turn = { signal, maxSteps, timeoutMs: timeout && timeout * 1000 }
  const failure = await playTurn(session, prompt, turn, json ? printJson : (event) => view.show(event))
  // The work of a turn that failed is still there to review, but what must be reported is the turn's failure.
  if (!json) await sayNextSteps(session, signal).catch((error) => Promise.reject(failure ?? error))
  if (failure) throw failure
}

/** Runs a turn to its end. Returns why it did not complete, if it did not. */
export async function playTurn(
  session: Session,
  prompt: string,
  options: TurnOptions,
  show: (event: SessionEvent) => void,
): Promise<HutchError | undefined> {
  let failure: HutchError | undefined
  for await (const event of session.turn(prompt, options)) {
    show(event)
    if (event.kind === 'error') failure = HutchError.fromJSON(event)
    if (event.kind === 'done' && event.reason === 'cancelled') failure = cancelled()
  }
  return failure
}

function approver(mode: RunFlags['approve'], { showCommand }: { showCommand: boolean }): OpenOptions['approve'] {
  if (mode !== 'ask') return () => mode === 'all'
  return ({ command, signal }: ApprovalRequest) => {
    if (!canAsk()) {
      say(paint('yellow', 'A command was denied, since there is no terminal to ask on. "--approve all" allows them.'))
      return false
    }
    if (showCommand) say(commandBlock(command))
    // A long one may have scrolled its start out of sight.
    const lines = command.split('\n').length
    const size = lines > 1 ? ` (${lines} lines)` : command.length > 500 ? ` (${command.length} characters)` : ''
    return confirm(`Run this${size} in the sandbox?`, signal)
  }
}

async function sayNextSteps(session: Session, interrupt: AbortSignal): Promise<void> {
  showProgress({ level: 'detail', text: 'Collecting the changes' })
  // A Ctrl-C that ended the turn is spent, and the next one exits.
  const diff = await session.diff(interrupt.aborted ? {} : { signal: interrupt })
  say(summarise(diff, 20))
  sayLeftOut(diff)
  say()
  if (diff.files.length > 0) {
    say(`Review  ${PROGRAM} diff ${session.id}`)
    say(`Apply   ${PROGRAM} apply ${session.id}`)
  }
  say(`Go on   ${PROGRAM} run --resume ${session.id} "…"`)
}
