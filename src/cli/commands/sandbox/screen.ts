import { spawnSync } from 'node:child_process'
import { constants } from 'node:os'
import type { Exit, TerminalSize } from '../../../protocol/command-schemas.js'
import type { CommandHandle } from '../../../sdk/sandbox/command-handle.js'
import type { PtyOptions } from '../../../sdk/sandbox/pty.js'
import type { Sandbox } from '../../../sdk/sandbox/sandbox.js'
import { writeBytes } from '../../terminal.js'

/** Leaves the alternate screen, shows the cursor, and turns off colours, the mouse and bracketed paste. */
const RESET = '\x1b[?1049l\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?1006l\x1b[?2004l\r\n'

export const attachTerminal = (sandbox: Sandbox, options: PtyOptions): Promise<Exit> =>
  joinTerminal((own) => sandbox.pty.create({ ...options, ...own }))

/** Joins this terminal to one in a sandbox, until that exits. Every key goes there, Ctrl-C too. */
export async function joinTerminal(
  open: (options: TerminalSize & Pick<PtyOptions, 'onData'>) => Promise<CommandHandle<'bytes'>>,
): Promise<Exit> {
  const { stdin, stdout } = process
  const size = (): TerminalSize => ({ cols: stdout.columns || 80, rows: stdout.rows || 24 })
  const terminal = await open({ ...size(), onData: (bytes) => writeBytes(stdout, bytes) })

  let hungUp: 'SIGHUP' | 'SIGTERM' | 'SIGINT' | undefined
  for (const name of ['SIGHUP', 'SIGTERM', 'SIGINT'] as const) {
    process.once(name, () => {
      hungUp = name
      terminal.kill().catch(() => terminal.disconnect())
    })
  }
  stdout.on('resize', () => terminal.resize(size()).catch(() => {}))
  if (stdin.isTTY) {
    stdin.setRawMode(true)
    // Node's raw mode still turns a line feed into two characters, which full-screen programs do not expect.
    spawnSync('stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] })
  }
  // Whatever goes wrong with the input also ends the wait below.
  terminal.stdin.end(stdin.iterator({ destroyOnReturn: false })).catch(() => {})
  let isTidy = false
  try {
    const exit = await terminal.wait()
    isTidy = exit.exitCode !== 128 + constants.signals.SIGKILL
    return hungUp ? { ...exit, exitCode: 128 + constants.signals[hungUp] } : exit
  } finally {
    if (!isTidy && stdout.isTTY) stdout.write(RESET)
    if (stdin.isTTY) stdin.setRawMode(false)
    stdin.destroy()
  }
}
