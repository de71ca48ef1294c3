// Showing a ghost's turn to someone who waits for it.
import { HutchError } from '../../../protocol/errors.js'
import type { SessionEvent } from '../../../protocol/events.js'
import type { Ghost } from '../../../sdk/ghost/ghost.js'
import { interruptSignal } from '../../interrupt.js'
import { PROGRAM, printJson, say } from '../../terminal.js'
import { play, TurnView } from '../../turn-view.js'
import type { Flags } from './connect.js'
import { Questions } from './questions.js'

/** Ctrl-C cancels it, and its failure is thrown. */
export async function watchTurn(
  ghost: Ghost,
  follow: (options: { signal: AbortSignal }) => AsyncIterable<SessionEvent>,
  { json, signal = interruptSignal() }: Flags & { signal?: AbortSignal },
): Promise<void> {
  const view = new TurnView()
  const questions = new Questions({ showCommand: Boolean(json) })
  let hasArtifacts = false
  const show = (event: SessionEvent): void => {
    if (json) printJson(event)
    else view.show(event)
    questions.hear(event)
    hasArtifacts ||= event.kind === 'artifact'
  }
  const failure = await play(follow({ signal }), show).catch(HutchError.from)
  view.endLine()
  questions.withdrawAll()
  if (failure?.code === 'daemon_unavailable') {
    const hint = `The message is kept, and the ghost goes on with it. Follow that with "hutch ghost logs ${ghost.name} --follow".`
    throw new HutchError(failure.code, failure.message, hint)
  }
  if (hasArtifacts && !json) say(`Files  ${PROGRAM} ghost artifacts ${ghost.name} --save FOLDER`)
  if (failure) throw failure
}
