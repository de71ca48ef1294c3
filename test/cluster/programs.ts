// Running the node's programs, and waiting for what they do.
import { execFile, spawn } from 'node:child_process'
import { openSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'

/** Returns its stdout. */
export async function run(program: string, args: string[], input = ''): Promise<string> {
  const running = promisify(execFile)(program, args, { maxBuffer: 2 ** 26 })
  running.child.stdin?.on('error', () => {}).end(input)
  return (await running).stdout.trim()
}

export const kubectl = (...args: string[]): Promise<string> => run('kubectl', args)

export const apply = (object: object): Promise<string> => run('kubectl', ['apply', '-f', '-'], JSON.stringify(object))

/** Starts a program that must last as long as the test. */
export function serve(program: string, flags: Record<string, string | number | boolean>): void {
  const path = `/var/log/${program}.log`
  const log = openSync(path, 'w')
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`)
  const child = spawn(program, args, { stdio: ['ignore', log, log] }).on('exit', () => {
    console.error(`${program} has ended:\n${readFileSync(path, 'utf8').slice(-4000)}`)
    process.exit(1)
  })
  child.unref()
}

/** Tries until it succeeds. At the end of its time, it fails as the last try did. */
export async function eventually<T>(attempt: () => Promise<T>, limitMs = 120_000): Promise<T> {
  for (const end = Date.now() + limitMs; ; await sleep(500)) {
    try {
      return await attempt()
    } catch (error) {
      if (Date.now() > end) throw error
    }
  }
}
