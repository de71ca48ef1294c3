import { readdirSync, readFileSync } from 'node:fs'

export const allPids = (): number[] => readdirSync('/proc').map(Number).filter(Number.isInteger)

/** A file of a process in /proc. It is empty if the process has gone. */
export function readProc(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1')
  } catch {
    return ''
  }
}

/** Signals a process, or with a negative id its group, if there still is one. */
export function signalIfAlive(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal)
  } catch {
    // It has gone.
  }
}
