import { HutchError } from '../../../protocol/errors.js'
import type { Session } from '../../../sdk/session.js'
import type { Chat } from '../chat.js'
import { Call } from '../transcript/call.js'

/** `!COMMAND`: the user's own, in the sandbox. It needs no approval, and the model is not told. */
export async function runInSandbox({ transcript, tasks }: Chat, session: Session, command: string): Promise<void> {
  const call = new Call('shell', { command })
  call.unfolded = true
  transcript.add(call)
  try {
    const { stdout, exitCode } = await tasks.run('Running', ({ signal }) =>
      session.sandbox.commands.run(`exec 2>&1\n${command}`, { signal, timeoutMs: 0 }),
    )
    call.finish(`${stdout.trimEnd()}\n[exit code ${exitCode}]`.replace(/^\n/, ''), false)
  } catch (error) {
    call.finish(HutchError.from(error).message, true)
  }
}
