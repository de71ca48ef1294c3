import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { statSync } from 'node:fs'
import { constants } from 'node:os'
import type { Exit } from '../../protocol/command-schemas.js'
import { errnoOf, HutchError } from '../../protocol/errors.js'
import type { UserName } from '../../protocol/schemas.js'
import { absolute, defaultVariables } from '../defaults.js'
import { withGroups } from '../linux.js'
import { type Account, accountOf, groupsOf } from '../users.js'
import { CgroupTree, hasCgroups } from './cgroup-tree.js'
import { KernelFile } from './kernel-file.js'
import { MarkedTree } from './marked-tree.js'
import { signalIfAlive } from './proc.js'
import type { ProcessTree } from './process-tree.js'
import type { Argv } from './programs.js'

/** What a process reads from and writes to. */
export interface Wiring {
  fds: (number | 'ignore')[]
  /** The process has its own copies of `fds` now. */
  release(): void
  write(bytes: Buffer): Promise<void>
  endInput(): Promise<void>
  /** The process has exited. Resolves when all that it wrote has been delivered. */
  finish(): Promise<void>
}

export interface ProcessOptions {
  cwd?: string | undefined
  envs?: Record<string, string> | undefined
  user?: UserName | undefined
  /** 0 is no timeout. */
  timeoutMs: number
  sparesChildren?: boolean | undefined
  /** Called when it has exited, before its last output is delivered. */
  onExit?(): void
}

export interface Process {
  pid: number
  /** Resolves when the process has exited and its output is delivered. What it started may live on. */
  exit: Promise<Exit>
  /** Signals its process group, as a terminal does. */
  signal(name: NodeJS.Signals): void
  /** Kills it and all that it started. */
  kill(): void
}

const OOM_SCORE = new KernelFile('/proc/self/oom_score_adj', 'r+')
const AGENT_OOM_SCORE = OOM_SCORE.read()

/** Starts a program in a session of its own. It takes `wiring` over, also if it fails. */
export async function startProcess(argv: Argv, wiring: Wiring, options: ProcessOptions): Promise<Process> {
  const tree: ProcessTree = hasCgroups() ? new CgroupTree() : new MarkedTree()
  const finish = (): Promise<void> => wiring.finish().finally(() => tree[Symbol.dispose]())
  let child: ChildProcess
  try {
    child = tree.adopt(() => spawnAsVictim(argv, wiring, options))
    await once(child, 'spawn')
  } catch (error) {
    wiring.release()
    await finish()
    throw explain(error, argv[0], absolute(options.cwd ?? '.'))
  }
  wiring.release()

  let timedOut = false
  const expire = (): void => {
    timedOut = true
    if (options.sparesChildren) child.kill('SIGKILL')
    else tree.kill()
  }
  const timer = options.timeoutMs > 0 ? setTimeout(expire, options.timeoutMs) : undefined
  const exit = once(child, 'exit').then(async ([code, signal]): Promise<Exit> => {
    clearTimeout(timer)
    options.onExit?.()
    await finish()
    return { exitCode: code ?? 128 + constants.signals[signal as NodeJS.Signals], timedOut }
  })
  const pid = child.pid as number
  return { pid, exit, signal: (name) => signalIfAlive(-pid, name), kill: () => tree.kill() }
}

/** When memory runs out, commands are killed and the agent is not. */
function spawnAsVictim([program, ...args]: Argv, { fds }: Wiring, { user, cwd, envs }: ProcessOptions): ChildProcess {
  const account = accountOf(user)
  const { uid, gid } = account
  const env = { ...environmentOf(account), ...defaultVariables(), ...envs }
  const start = (): ChildProcess =>
    spawn(program, args, { cwd: absolute(cwd ?? '.'), env, uid, gid, detached: true, stdio: fds })
  const groups = groupsOf(user)
  OOM_SCORE.write(`${Math.min(Number(AGENT_OOM_SCORE) + 1000, 1000)}`)
  try {
    return groups.length > 0 ? withGroups(gid, groups, start) : start()
  } finally {
    OOM_SCORE.write(AGENT_OOM_SCORE)
  }
}

function environmentOf({ name, home }: Account): Record<string, string> {
  return {
    PATH: `/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:${home}/.local/bin`,
    HOME: home,
    USER: name,
    LOGNAME: name,
    LANG: 'C.UTF-8',
    TERM: 'dumb',
  }
}

function explain(error: unknown, program: string, cwd: string): unknown {
  const errno = errnoOf(error) ?? ''
  if (['EAGAIN', 'ENOMEM', 'EMFILE'].includes(errno)) {
    return new HutchError('limit_exceeded', 'The sandbox has no room for another process.', 'Kill some commands.')
  }
  if (errno === 'E2BIG') return new HutchError('limit_exceeded', 'The command is too long.', 'Put it in a file.')
  if (errno === 'ENOTDIR' || (errno === 'ENOENT' && !statSync(cwd, { throwIfNoEntry: false }))) {
    return new HutchError('not_found', `The working folder ${cwd} does not exist.`, 'Create it, or choose another.')
  }
  if (errno !== 'ENOENT') return error
  return new HutchError(
    'not_found',
    `The sandbox has no program ${program}, or not its loader.`,
    'Add it to the template.',
  )
}
