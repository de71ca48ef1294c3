import { HutchError } from '../../protocol/errors.js'
import type { SessionEvent } from '../../protocol/events.js'
import { resumeSession } from '../open.js'
import { canAsk, paint, say } from '../terminal.js'
import { describeUsage } from '../turn-view.js'
import { joinTerminal } from './sandbox/screen.js'

export async function attach(id: string, { model }: { model?: string }): Promise<void> {
  if (!canAsk())
    throw new HutchError('invalid_argument', 'Attaching needs a terminal.', 'In a script, use "hutch run --resume".')
  await using session = await resumeSession(id, { model })
  let done: Promise<SessionEvent[]> | undefined
  const { exitCode } = await joinTerminal(async (options) => {
    const screen = await session.attach(options)
    done = screen.done
    return screen.terminal
  })
  for (const event of (await done) ?? []) if (event.kind === 'done') say(paint('dim', describeUsage(event)))
  process.exitCode = exitCode
}
