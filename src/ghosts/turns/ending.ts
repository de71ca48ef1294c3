// How a message ends: by what the log says of its turn, which is the same whether or not a daemon has died in between.
import type { ErrorData } from '../../protocol/errors.js'
import type { SessionEvent } from '../../protocol/events.js'
import type { MessageRecord } from '../messages.js'
import { hutchOf } from '../post.js'
import { isOwnersToMend } from '../problems.js'
import type { Parts } from './parts.js'

/** A message that kills every daemon that takes it must not do so for ever. */
const MAX_TRIES = 5

type Ending = Pick<MessageRecord, 'state' | 'error'> & Partial<Pick<MessageRecord, 'reply' | 'artifacts'>>

/** Ends every message that has a turn. One whose turn was cut off is queued again. */
export function endRunning(parts: Parts): void {
  const { home, ghost, messages, conversations } = parts
  for (const message of messages.inState('running')) {
    const { said, unanswered, ...ending } = readTurn(
      conversations.open(message.sessionId ?? '').log.since(message.afterSeq),
    )
    if (!message.steered) for (const id of unanswered) home.approvals.close(id, ghost, 'withdrawn')
    const wasCutOff = ending.state === 'running' || ending.error?.code === 'daemon_unavailable'
    if (wasCutOff && message.tries < MAX_TRIES) messages.update(message.id, { state: 'queued', steered: false })
    else end(parts, message, wasCutOff ? { ...ending, state: 'failed' } : ending, said)
  }
}

export function end(parts: Parts, message: MessageRecord, ending: Ending, said?: string): void {
  const { home, ghost, messages, schedules, search } = parts
  home.db.transaction(() => {
    schedules.finish(messages.update(message.id, ending))
    const isWorthFinding = said !== undefined && message.text && !messages.get(message.id).run?.isSilent
    if (isWorthFinding) search.addConversation(message.id, `${message.text}\n\n${ghost.name}: ${said}`)
    ghost.update({
      activeAt: new Date(home.now()).toISOString(),
      ...(ending.state === 'completed' && { problem: null }),
    })
    if (ending.error) reportProblem(parts, ending.error)
  })
}

/** By mail, and not again until a turn has gone well or the problem is another. */
export function reportProblem({ home, ghost }: Parts, problem: ErrorData): void {
  if (!isOwnersToMend(problem)) return
  const isKnown = ghost.record.problem?.code === problem.code
  ghost.update({ problem })
  if (isKnown) return
  const subject = `${ghost.name} cannot work: ${problem.code === 'budget_exceeded' ? 'its budget is spent' : 'it has no key that works'}`
  try {
    home.post.send(hutchOf(ghost.project), {
      to: ['owner'],
      subject,
      body: `${problem.message}\n${problem.hint}`,
      urgent: false,
    })
  } catch {
    // The inbox is full. The ghost's own state still shows it.
  }
}

type Reading = Required<Ending> & { said: string; unanswered: Set<string> }

function readTurn(events: Iterable<SessionEvent>): Reading {
  const turn: Reading = { unanswered: new Set(), state: 'running', error: null, reply: '', artifacts: [], said: '' }
  let isAfterTool = false
  for (const event of events) {
    if (event.kind === 'done') return { ...turn, reply: turn.reply.trim(), state: event.reason }
    if (event.kind === 'error') turn.error = { code: event.code, message: event.message, hint: event.hint }
    if (event.kind === 'approval') turn.unanswered.add(event.approvalId)
    if (event.kind === 'verdict') turn.unanswered.delete(event.approvalId)
    if (event.kind === 'artifact') {
      const { kind, sessionId, seq, ...artifact } = event
      turn.artifacts.push(artifact)
    }
    if (event.kind === 'tool' || event.kind === 'message') isAfterTool = true
    if (event.kind !== 'text') continue
    turn.said += isAfterTool && turn.said ? `\n${event.text}` : event.text
    turn.reply = isAfterTool ? event.text : turn.reply + event.text
    isAfterTool = false
  }
  return turn
}
