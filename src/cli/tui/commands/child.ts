import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { ask } from '../../terminal.js'
import type { Chat } from '../chat.js'

/** Lends the terminal to another command of this same program. Returns whether that succeeded. */
export function runHutch(chat: Chat, args: string[]): Promise<boolean> {
  return chat.onPlainTerminal(async (signal) => {
    const child = spawn(process.execPath, [process.argv[1] ?? '', ...args], { stdio: 'inherit' })
    const end = (): void => void child.kill('SIGTERM')
    process.on('exit', end)
    const [code] = await once(child, 'exit').finally(() => process.off('exit', end))
    // The chat would cover what it has said.
    if (code !== 0) await ask('Press Enter to go back.', '', signal)
    return code === 0
  })
}
