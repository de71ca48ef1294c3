import { formatPattern } from '../../../protocol/hosts.js'
import type { Approvers, HostAnswer } from '../../../sdk/approvals.js'
import type { ApproveMode } from '../../approvers.js'
import { exactRows } from '../text/exact.js'
import type { MakeDialog } from './dialog.js'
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

/** `remark` is a line under the title. */
function approval<Answer>(
  title: string,
  mark: string,
  text: string,
  choices: Choice<Answer>[],
  remark?: string,
): MakeDialog<Answer> {
  const body = (width: number) => {
    const { rows, spelled } = exactRows(text, width, mark)
    return { rows, warning: spelled ? 'It has hidden characters, which are spelled out.' : undefined }
  }
  const options = { title, remark, body, choices, mustRead: true, escape: 'cancels the turn' }
  return (close) => new Question(options, close)
}

export function commandQuestion(
  { command, isTool, offersAlways }: { command: string; isTool: boolean; offersAlways?: boolean | undefined },
  remark?: string,
): MakeDialog<boolean | 'always'> {
  const lines = command.split('\n').length
  const size = lines > 1 ? ` (${lines} lines)` : ''
  const title = isTool ? `Call this tool${size}?` : `Run this command${size} in the sandbox?`
  return approval(title, isTool ? '●' : '$', command, COMMAND.slice(0, offersAlways ? 3 : 2), remark)
}

export const hostQuestion = (address: string, remark?: string): MakeDialog<HostAnswer> =>
  approval('Let the sandbox connect to this host?', '→', address, HOST, remark)

/** As for `hutch run`, no mode opens the network by itself. */
export function approversFor(mode: ApproveMode, dialogs: Dialogs, cancelTurn: () => void): Approvers {
  if (mode !== 'ask') return { approve: () => mode === 'all' }

  async function ask<Answer>(question: MakeDialog<Answer>, signal: AbortSignal): Promise<Answer | undefined> {
    const answer = await dialogs.ask(question, signal)
    if (answer === undefined && !signal.aborted) cancelTurn()
    return answer
  }

  return {
    approve: async ({ command, tool, offersAlways, signal }) =>
      (await ask(commandQuestion({ command, isTool: Boolean(tool), offersAlways }), signal)) ?? false,
    approveHost: async ({ host, port, signal }) =>
      (await ask(hostQuestion(formatPattern({ host, port })), signal)) ?? 'deny',
  }
}
