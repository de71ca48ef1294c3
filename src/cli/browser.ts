import { spawn } from 'node:child_process'

/** Does nothing where there is no screen, unless `BROWSER` names a program. */
export function openInBrowser(url: string): void {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env
  const usual = process.platform === 'darwin' ? 'open' : DISPLAY || WAYLAND_DISPLAY ? 'xdg-open' : undefined
  const program = BROWSER || (SSH_CONNECTION ? undefined : usual)
  if (!program) return
  spawn(program, [url], { detached: true, stdio: 'ignore' })
    .on('error', () => {})
    .unref()
}
