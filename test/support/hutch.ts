// Hutch as its users have it: the built SDK and CLI, in a home of their own.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, writeFileSync } from 'node:fs'
import { get } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { type Sandbox, Session } from 'hutch'
import { afterAll, expect } from 'vitest'
import { cacheFolder, socketPath } from '../../src/protocol/home.js'
import { folderWith } from './folders.js'
import { childrenOf, daemonsOf, qemusUnder } from './processes.js'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const CLI = join(ROOT, 'dist/cli.js')

const homes: Home[] = []
afterAll(() => {
  for (const { env } of homes.filter(({ folder }) => existsSync(folder)))
    execFileSync(process.execPath, [CLI, 'stop'], { env })
})

export class Home {
  readonly folder: string
  readonly env: Record<string, string>

  constructor(variables = {}, name = 'home') {
    const user = folderWith()
    this.folder = join(user, name)
    this.env = {
      PATH: process.env.PATH,
      HOME: user,
      HUTCH_HOME: this.folder,
      HUTCH_CACHE: cacheFolder(process.env),
      ...variables,
    }
    homes.push(this)
  }

  configure(yaml: string): void {
    execFileSync('mkdir', ['-p', this.folder])
    writeFileSync(join(this.folder, 'config.yaml'), yaml)
  }

  open(options = {}): Promise<Session> {
    return Session.open({ dir: folderWith(), clientEnv: this.env, onProgress() {}, ...options })
  }

  resume(id: string, options = {}): Promise<Session> {
    return Session.resume(id, { clientEnv: this.env, onProgress() {}, ...options })
  }

  /** Starts a program. Its output so far is in `stdout` and `stderr`. */
  spawn(program: string, args: string[], options = {}) {
    const child = spawn(program, args, { ...options, env: { ...this.env, ...options.env } })
    const run = { child, stdout: '', stderr: '', done: undefined }
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        run[name] += text
      })
    }
    run.done = once(child, 'close').then(([code]) => ({ code, stdout: run.stdout, stderr: run.stderr }))
    return run
  }

  cli(args: string[], options = {}) {
    const { child, done } = this.spawn(process.execPath, [CLI, ...args], options)
    if (options.stdin !== undefined) child.stdin.end(options.stdin)
    return done
  }

  /** The CLI on a real terminal. All that it shows is in `stdout`. */
  terminal(args: string[], env = {}) {
    const command = [process.execPath, CLI, ...args].map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ')
    return this.spawn('script', ['-qec', `exec ${command}`, '/dev/null'], { env: { TERM: 'xterm', ...env } })
  }

  get qemus(): number[] {
    return qemusUnder(this.folder)
  }

  get daemons(): number[] {
    return daemonsOf(this.folder)
  }

  /** How many sandboxes wait in the daemon's pool. */
  readonly spares = async (): Promise<number> => {
    const [response] = await once(get({ socketPath: socketPath(this.folder), path: '/v1/daemon' }), 'response')
    return (await json(response)).spares
  }

  killGuests(): void {
    for (const pid of childrenOf(this.daemons[0])) process.kill(-pid, 'SIGKILL')
  }

  async killDaemon(): Promise<void> {
    expect(this.daemons).toHaveLength(1)
    process.kill(this.daemons[0], 'SIGKILL')
    await expect.poll(() => [...this.daemons, ...this.qemus]).toEqual([])
    // It loses its name before its sockets are closed.
    await expect.poll(() => this.spares().catch(({ code }) => code)).toBe('ECONNREFUSED')
  }
}

/** The stdout of a program that must succeed. */
export async function succeeds(done): Promise<string> {
  const { code, stdout, stderr } = await done
  expect({ code, stderr: code === 0 ? '' : stderr }).toEqual({ code: 0, stderr: '' })
  return stdout
}

/** The URL that a started `hutch serve` prints. */
export async function urlOf(server): Promise<string> {
  await Promise.race([once(server.child.stdout, 'data'), server.done])
  expect(server.stdout || server.stderr).toMatch(/^https?:.*\n$/)
  return server.stdout.trim()
}

/** Runs a turn to its end. `onEvent` may act on each event as it comes. */
export async function turn(session: Session, prompt: string, { onEvent, ...options } = {}) {
  const events = []
  for await (const event of session.turn(prompt, options)) {
    events.push(event)
    await onEvent?.(event)
  }
  const ofKind = (kind: string) => events.filter((event) => event.kind === kind)
  return {
    events,
    text: ofKind('text').reduce((all, { text }) => all + text, ''),
    results: ofKind('result'),
    error: ofKind('error')[0],
    reason: events.at(-1).reason,
    ofKind,
  }
}

/** The stdout of a command that must succeed. */
export async function sh(place: Session | Sandbox, command: string, options = {}): Promise<string> {
  const { exitCode, stdout, stderr } = await (place.sandbox ?? place).commands.run(command, {
    timeoutMs: 180_000,
    ...options,
  })
  expect({ exitCode, stderr: exitCode === 0 ? '' : stderr }).toEqual({ exitCode: 0, stderr: '' })
  return stdout.trimEnd()
}

/** How many processes of the sandbox have a command line that starts with `pattern`. */
export const countOf = async (sandbox: Sandbox, pattern: string): Promise<number> =>
  Number(await sh(sandbox, `pgrep -cf '^${pattern}'; true`))
