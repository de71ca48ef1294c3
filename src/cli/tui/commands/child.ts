import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { onAbort } from '../../../protocol/deadline.js'
import { ask } from '../../terminal.js'
import type { Chat } from '../chat.js'

/** Lends the terminal to another command of this same program. Returns whether that succeeded. */
export function runHutch(chat: Chat, args: string[]): Promise<boolean> {
  return chat.onPlainTerminal(async (signal) => {
    const child = spawn(process.execPath, [process.argv[1] ?? '', ...args], { stdio: 'inherit' })
    using _ = onAbort(chat.around.ending, () => child.kill('SIGTERM'))
    const [code] = await once(child, 'exit')
    // The chat would cover what it has said.
    if (code !== 0) await ask('Press Enter to go back.', '', signal)
    return code === 0
  })
}
