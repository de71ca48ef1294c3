import { formatPattern } from '../../../protocol/hosts.js'
import type { Approvers, HostAnswer } from '../../../sdk/approvals.js'
import type { ApproveMode } from '../../approvers.js'
import { exactRows } from '../text/exact.js'
import type { Dialogs } from './dialogs.js'
import { type Choice, Question } from './question.js'

const COMMAND: Choice<boolean | 'always'>[] = [
  { label: 'Deny', word: 'no', answer: false },
  { label: 'Allow once', word: 'yes', answer: true },
  { label: 'Always allow shell commands in this project', word: 'always', answer: 'always' },
]
const HOST: Choice<HostAnswer>[] = [
  { label: 'Deny', word: 'no', answer: 'deny' },
  { label: 'Allow once', word: 'yes', answer: 'once' },
  { label: 'Allow for this session', word: 'session', answer: 'session' },
]

/** As for `hutch run`, no mode opens the network by itself. */
export function approversFor(mode: ApproveMode, dialogs: Dialogs, cancelTurn: () => void): Approvers {
  if (mode !== 'ask') return { approve: () => mode === 'all' }

  async function ask<Answer>(
    title: string,
    mark: string,
    text: string,
    choices: Choice<Answer>[],
    signal: AbortSignal,
  ) {
    const body = (width: number) => {
      const { rows, spelled } = exactRows(text, width, mark)
      return { rows, warning: spelled ? 'It has hidden characters, which are spelled out.' : undefined }
    }
    const options = { title, body, choices, mustRead: true, escape: 'cancels the turn' }
    const answer = await dialogs.ask<Answer>((close) => new Question(options, close), signal)
    if (answer === undefined && !signal.aborted) cancelTurn()
    return answer
  }

  return {
    async approve({ command, tool, offersAlways, signal }) {
      const lines = command.split('\n').length
      const size = lines > 1 ? ` (${lines} lines)` : ''
      const title = tool ? `Call this tool${size}?` : `Run this command${size} in the sandbox?`
      return (await ask(title, tool ? '●' : '$', command, COMMAND.slice(0, offersAlways ? 3 : 2), signal)) ?? false
    },
    async approveHost({ host, port, signal }) {
      return (
        (await ask('Let the sandbox connect to this host?', '→', formatPattern({ host, port }), HOST, signal)) ?? 'deny'
      )
    },
  }
}
