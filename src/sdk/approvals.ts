// Getting the owner's verdicts during a turn. Whatever is not a clear yes is a no.

import type { SessionEvent } from '../protocol/events.js'
import type { Answer } from '../protocol/turn-api.js'

interface Question {
  sessionId: string
  /** The tool call that it belongs to. */
  callId: string
  /** Aborts when an answer is no longer wanted: the turn has ended, or one has been given in the app. */
  signal: AbortSignal
}

/** A shell command that the model wants to run, or a call to an MCP tool whose rule is `ask`. */
export interface ApprovalRequest extends Question {
  /** Exactly as it would run. For a tool, its name and its arguments in JSON. It is untrusted text: escape it before you show it. */
  command: string
  /** The name of the MCP tool, if it is one. */
  tool?: string
  /** Whether `'always'` is an answer. It is for a shell command on `vm`. */
  offersAlways?: boolean
}

/** A connection that no rule allows. It waits for the answer. */
export interface HostRequest extends Question {
  host: string
  port: number
}

export type HostAnswer = 'once' | 'session' | 'deny'

export interface Approvers {
  /** `true` lets a command or a tool run, and `'always'` every shell command on this folder. Anything else denies. */
  approve?(request: ApprovalRequest): boolean | 'always' | Promise<boolean | 'always'>
  /** Without it, a host that no rule allows is refused and nobody is asked. */
  approveHost?(request: HostRequest): HostAnswer | Promise<HostAnswer>
}

export async function decide(
  { sessionId, callId, command, subject, offersAlways }: Extract<SessionEvent, { kind: 'approval' }>,
  approvers: Approvers,
  signal: AbortSignal,
): Promise<Answer> {
  const question = { sessionId, callId, signal }
  const ask = async (): Promise<HostAnswer | 'project' | undefined> => {
    if (subject === 'host') {
      const [, host = '', port] = /^\[?(.*?)\]?:(\d+)$/.exec(command) ?? []
      return approvers.approveHost?.({ ...question, host, port: Number(port) })
    }
    const tool = subject === 'tool' && { tool: command.split(' ', 1)[0] }
    const answer = await approvers.approve?.({ ...question, command, ...tool, ...(offersAlways && { offersAlways }) })
    return answer === 'always' ? 'project' : answer === true ? 'once' : 'deny'
  }
  const answer = await ask().catch(() => 'deny')
  const scope = (['once', 'session', 'project'] as const).find((one) => one === answer && !signal.aborted)
  return { approved: scope !== undefined, scope: scope ?? 'once' }
}
