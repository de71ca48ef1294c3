import { HutchError } from '../../../protocol/errors.js'
import type { PendingApproval } from '../../../protocol/ghosts/ghost-api.js'
import type { HostAnswer } from '../../../sdk/approvals.js'
import { commandQuestion, hostQuestion } from '../dialogs/approvals.js'
import type { MakeDialog } from '../dialogs/dialog.js'
import type { Dialogs } from '../dialogs/dialogs.js'

export interface Answers {
  answer(approval: PendingApproval, verdict: { approved: boolean; scope: 'once' | 'session' }): Promise<unknown>
  cancelTurn(approval: PendingApproval): Promise<unknown>
  onFailure(error: HutchError): void
}

function questionOf({ subject, command, expiresAt }: PendingApproval): MakeDialog<boolean | 'always' | HostAnswer> {
  const remark = `Denied at ${new Date(expiresAt).toLocaleTimeString('sv')} if unanswered · Ctrl-G leaves it for later`
  return subject === 'host'
    ? hostQuestion(command, remark)
    : commandQuestion({ command, isTool: subject === 'tool' }, remark)
}

/** Keeps a question open for each approval that it is shown. One that it closes by itself gets no answer. */
export class Approvals {
  readonly #asked = new Map<string, { closing: AbortController; isAnswered: boolean }>()

  constructor(
    private readonly dialogs: Dialogs,
    private readonly answers: Answers,
  ) {}

  isAsking(id?: string): boolean {
    return [...this.#asked].some(([own, { isAnswered }]) => !isAnswered && own === (id ?? own))
  }

  show(approvals: PendingApproval[]): void {
    for (const [id, { closing }] of this.#asked) {
      if (approvals.some((approval) => approval.id === id)) continue
      closing.abort()
      this.#asked.delete(id)
    }
    for (const approval of approvals) {
      if (!this.#asked.has(approval.id))
        this.#ask(approval).catch((thrown) => this.answers.onFailure(HutchError.from(thrown)))
    }
  }

  async #ask(approval: PendingApproval): Promise<void> {
    const asked = { closing: new AbortController(), isAnswered: false }
    this.#asked.set(approval.id, asked)
    const answer = await this.dialogs.ask(questionOf(approval), asked.closing.signal)
    if (asked.closing.signal.aborted) return
    asked.isAnswered = true
    if (answer === undefined) await this.answers.cancelTurn(approval)
    else {
      const approved = answer !== false && answer !== 'deny'
      await this.answers.answer(approval, { approved, scope: answer === 'session' ? answer : 'once' })
    }
  }
}
