import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, existsSync, fchownSync, statSync } from 'node:fs'
import { Socket } from 'node:net'
import { constants } from 'node:os'
import { resolve } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { onAbort } from '../protocol/deadline.js'
import { abortError, HutchError } from '../protocol/errors.js'
import type { RunOutput, RunResult } from '../protocol/schemas.js'
import { WORKSPACE } from '../protocol/workspace.js'
import { pipe } from './linux.js'
import { RUNTIME } from './machine.js'
import { OutputPipe } from './output-pipe.js'
import { ProcessTree } from './process-tree.js'
import { ACCOUNTS, type Account } from './users.js'

export type Argv = [program: string, ...args: string[]]

export interface ProcessOptions {
  timeoutMs: number
  signal?: AbortSignal
  cwd?: string | undefined
  envs?: Record<string, string> | undefined
  user?: keyof typeof ACCOUNTS | undefined
  stdin?: AsyncIterable<Buffer>
  onOutput?(stream: RunOutput['stream'], bytes: Buffer): void | Promise<void>
}

/** Runs `command` in the best shell that the template has. The runtime's own is the last resort. */
export function shell(command: string): Argv {
  const program = ['/bin/bash', '/bin/sh'].find((path) => existsSync(path))
  return program ? [program, '-c', command] : [`${RUNTIME}/usr/bin/busybox`, 'sh', '-c', command]
}

/** A program of the runtime, on the runtime's own libraries: the template may have none. */
export function runtimeProgram(name: string, args: string[]): Argv {
  return [`${RUNTIME}/loader`, '--library-path', `${RUNTIME}/libraries`, `${RUNTIME}/usr/bin/${name}`, ...args]
}

/** Runs a program until it exits. A timeout or an abort kills all that it started; a plain exit leaves that running. */
export async function runProcess([program, ...args]: Argv, options: ProcessOptions): Promise<RunResult> {
  const { signal, onOutput } = options
  const account = ACCOUNTS[options.user ?? 'user']
  const cwd = resolve(WORKSPACE, options.cwd ?? '.')
  if (signal?.aborted) throw abortError(signal)
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new HutchError('not_found', `The working folder ${cwd} does not exist.`, 'Create it, or choose another.')
  }

  using tree = new ProcessTree()
  using stdin = feed(account, options.stdin)
  const stdout = new OutputPipe(account, (bytes) => onOutput?.('stdout', bytes))
  const stderr = new OutputPipe(account, (bytes) => onOutput?.('stderr', bytes))
  let timedOut = false
  const timer = setTimeout(() => {
    timedOut = true
    tree.kill()
  }, options.timeoutMs)
  try {
    const child = tree.adopt(() =>
      spawn(program, args, {
        cwd,
        env: { ...environmentOf(account), ...options.envs },
        uid: account.uid,
        gid: account.gid,
        detached: true,
        stdio: [stdin.fd, stdout.fd, stderr.fd],
      }),
    )
    using _ = onAbort(signal, () => tree.kill())
    const exitCode = await exitCodeOf(child)
    if (signal?.aborted) throw abortError(signal)
    return { exitCode, timedOut }
  } finally {
    clearTimeout(timer)
    await Promise.all([stdout.finish(), stderr.finish()])
  }
}

async function exitCodeOf(child: ChildProcess): Promise<number> {
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals]
  return code ?? 128 + constants.signals[signal]
}

function feed(owner: Account, source: AsyncIterable<Buffer> | undefined): { fd: number | 'ignore' } & Disposable {
  if (!source) return { fd: 'ignore', [Symbol.dispose]() {} }
  const { read, write } = pipe()
  fchownSync(read, owner.uid, owner.gid)
  // A command is free to exit without reading its input.
  pipeline(source, new Socket({ fd: write, readable: false, writable: true })).catch(() => {})
  return { fd: read, [Symbol.dispose]: () => closeSync(read) }
}

function environmentOf({ name, home }: Account): Record<string, string> {
  return {
    PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
    HOME: home,
    USER: name,
    LOGNAME: name,
    LANG: 'C.UTF-8',
    TERM: 'dumb',
  }
}
