import { HutchError } from '../../protocol/errors.js'
import { Session } from '../../sdk/session.js'
import type { OpenOptions } from '../../sdk/session-options.js'
import { type ApproveMode, approversFor } from '../approvers.js'
import { sayLeftOut, summarise } from '../diff-view.js'
import { type GrantFlags, grantOf } from '../grant.js'
import { interruptSignal } from '../interrupt.js'
import { openSession, resumeSession } from '../open.js'
import { PROGRAM, paint, printJson, say, showProgress } from '../terminal.js'
import { playTurn, TurnView } from '../turn-view.js'

export interface RunFlags
  extends GrantFlags,
    Pick<OpenOptions, 'dir' | 'model' | 'harness' | 'backend' | 'include' | 'sudo' | 'template' | 'repositoryConfig'> {
  resume?: string
  consent?: boolean
  approve: ApproveMode
  allowModel?: string[]
  maxTokens?: number
  maxCost?: number
  maxRequests?: number
  maxSteps?: number
  timeout?: number
  attempts?: number
  check?: string
  json?: boolean
}

export async function run(prompt: string, flags: RunFlags): Promise<void> {
  const { dir, model, harness, backend, include, sudo, resume, maxSteps, timeout, attempts, check, json } = flags
  if (!prompt.trim()) throw new HutchError('invalid_argument', 'The prompt is empty.', 'Say what the agent should do.')
  if (check !== undefined && !attempts)
    throw new HutchError('invalid_argument', '--check judges attempts.', 'Add --attempts.')
  const signal = interruptSignal()
  const approvers = approversFor(flags.approve, { showCommand: Boolean(json || attempts) })
  const budget = {
    models: flags.allowModel,
    tokens: flags.maxTokens,
    costUsd: flags.maxCost,
    requests: flags.maxRequests,
  }
  const { template, repositoryConfig, consent } = flags
  const options = {
    ...{ dir, model, harness, backend, include, sudo, budget, signal, ...approvers, ...grantOf(flags) },
    ...{ template, repositoryConfig, ...(consent && { consent: () => true }) },
  }
  await using session = await (resume === undefined ? openSession(options) : resumeSession(resume, options))
  const turn = { signal, maxSteps, timeoutMs: timeout && timeout * 1000 }
  if (attempts) {
    await session.close()
    const contest = {
      prompt,
      count: attempts,
      check,
      json,
      turn,
      open: { model, ...approvers },
    }
    const { runAttempts } = await import('./attempts.js')
    // A session that was opened only to be forked has no work in it.
    return runAttempts(session.id, contest).finally(() => resume === undefined && Session.remove(session.id))
  }
  if (!json) say(paint('dim', `Session ${session.id}\n`))

  const view = new TurnView()
  const failure = await playTurn(session, prompt, turn, json ? printJson : (event) => view.show(event))
  // The work of a turn that failed is still there to review, but what must be reported is the turn's failure.
  if (!json) await sayNextSteps(session, signal).catch((error) => Promise.reject(failure ?? error))
  if (failure) throw failure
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
