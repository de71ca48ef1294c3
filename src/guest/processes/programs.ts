import { existsSync } from 'node:fs'
import { RUNTIME } from '../../protocol/workspace.js'

export type Argv = [program: string, ...args: string[]]

/** Runs `command`, or a login, in the best shell that the template has. The runtime's own is the last resort. */
export function shell(command?: string): Argv {
  const program = ['/bin/bash', '/bin/sh'].find((path) => existsSync(path))
  const args = command === undefined ? ['-l'] : ['-c', command]
  return program ? [program, ...args] : busybox('sh', ...args)
}

export const busybox = (...args: string[]): Argv => [`${RUNTIME}/usr/bin/busybox`, ...args]

/** A program of the runtime, on the runtime's own libraries: the template may have none. */
export function runtimeProgram(name: string, args: string[]): Argv {
  return [`${RUNTIME}/loader`, '--library-path', `${RUNTIME}/libraries`, `${RUNTIME}/usr/bin/${name}`, ...args]
}
