import { Session } from '../../../sdk/session.js'
import { PROGRAM, say, showProgress } from '../../terminal.js'
import { runChat } from '../run.js'
import { SessionChat } from './chat.js'
import { COMMANDS } from './commands/index.js'
import { type ChatFlags, firstSession } from './opener.js'

/** Runs the chat about a folder until the user leaves it. */
export async function startChat(flags: ChatFlags): Promise<void> {
  const { open, isNew } = await firstSession(flags)
  showProgress({ level: 'detail', text: 'Starting the sandbox' })
  // This starts the daemon.
  await Session.harnesses()
  const { conversation, session } = await runChat({
    commands: COMMANDS,
    make: (around) => new SessionChat(flags, around),
    open: (chat) => chat.open(open, { isNew, model: flags.model }),
  })
  if (await conversation.close()) sayNextSteps(session.id)
}

function sayNextSteps(id: string): void {
  say(`Review  ${PROGRAM} diff ${id}`)
  say(`Apply   ${PROGRAM} apply ${id}`)
  say(`Go on   ${PROGRAM} --resume ${id}`)
}
