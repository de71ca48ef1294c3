import { Ghost } from '../../../sdk/ghost/ghost.js'
import { PROGRAM, say } from '../../terminal.js'
import { runChat } from '../run.js'
import { GhostChat } from './chat.js'
import { COMMANDS } from './commands/index.js'

/** Runs the chat with a ghost, or with no name the list of them, until the user leaves it. */
export async function startGhostChat(name: string | undefined): Promise<void> {
  // Either starts the daemon, and a mistyped name gets no further.
  await (name === undefined ? Ghost.list() : Ghost.get(name))
  const { roster } = await runChat({
    commands: COMMANDS,
    make: (around) => new GhostChat(around),
    open: (chat) => chat.start(name),
  })
  for (const { name, state } of roster.trouble ? [] : roster.ghosts) {
    const doing = { working: 'is still at work', waiting: 'waits for an approval' }[state as string]
    if (doing) say(`${name} ${doing}: ${PROGRAM} ghost talk ${name}`)
  }
}
