import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { onAbort } from '../../../protocol/deadline.js'
import { ask } from '../../terminal.js'
import type { Chat } from '../chat.js'

const HOME = '\x1b[H'
/** Row by row, since tmux and others put a screen that is erased whole into the scrollback. */
const ERASE_ROW = '\x1b[2K\x1b[B'

/**
 * Lends the terminal to another command of this same program. Returns whether that succeeded. With `wipes`, it gets an
 * empty screen, and what it leaves there is erased: that would otherwise turn up when the chat is left.
 */
export function runHutch(chat: Chat, args: string[], { wipes = false } = {}): Promise<boolean> {
  return chat.onPlainTerminal(async (signal) => {
    // What was on the screen goes to the scrollback. The alternate screen has none, and some harnesses need one.
    if (wipes) process.stdout.write(`${'\n'.repeat(chat.around.screen.size.rows - 1)}${HOME}`)
    const child = spawn(process.execPath, [process.argv[1] ?? '', ...args], { stdio: 'inherit' })
    using _ = onAbort(chat.around.ending, () => child.kill('SIGTERM'))
    const [code] = await once(child, 'exit')
    // The chat would cover what it has said.
    if (code !== 0) await ask('Press Enter to go back.', '', signal)
    if (wipes) process.stdout.write(HOME + ERASE_ROW.repeat(process.stdout.getWindowSize()[1]) + HOME)
    return code === 0
  })
}
