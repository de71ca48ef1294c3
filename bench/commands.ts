// What a command costs: beside the peer, beside a bare spawn, and from the CLI.
import { SandboxManager } from '@anthropic-ai/sandbox-runtime'
import type { Sandbox } from 'hutch'
import {
  costs,
  create,
  faster,
  median,
  printTimes,
  runProgram,
  sample,
  setPoolSize,
  timed,
  untilFirstCommand,
  untilSpares,
} from './measure.js'

const MANY = 41

const BARE_SPAWNS = `for (let run = 0; run < ${MANY}; run++) {
  const start = performance.now()
  require('node:child_process').spawnSync('/bin/bash', ['-c', 'true'])
  console.log(performance.now() - start)
}`

const commandsIn = ({ commands }: Sandbox): Promise<number[]> => sample(() => timed(() => commands.run('true')), MANY)

export async function benchNamespace(): Promise<void> {
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
  })
  const peer = await sample(
    () => timed(async () => runProgram('/bin/sh', ['-c', await SandboxManager.wrapWithSandbox('true')])),
    MANY,
  )
  await SandboxManager.reset()
  printTimes('sandbox-runtime: a command (baseline)', peer)

  const namespace = (): Promise<Sandbox> => create({ backend: 'namespace' })
  await using sandbox = await namespace()
  const running = await commandsIn(sandbox)
  printTimes('namespace: a command', running, faster(running, peer, 5))
  printTimes('namespace: create, empty pool', await sample(() => untilFirstCommand(namespace)))
  setPoolSize(2)
  const pooled = await sample(() => untilSpares(2).then(() => untilFirstCommand(namespace)))
  printTimes('namespace: create, warm pool', pooled, faster(pooled, peer, 1))
  setPoolSize(0)
  await untilSpares(0)

  const node = (...args: string[]): Promise<number[]> =>
    sample(() => timed(() => runProgram(process.execPath, args)), MANY)
  const bare = await node('-e', '0')
  printTimes('node -e 0 (baseline)', bare)
  const help = await node('dist/cli.js', '--help')
  printTimes('hutch --help', help, costs(help, bare, 2))
  const exec = await node('dist/cli.js', 'sandbox', 'exec', sandbox.id, '--', 'true')
  printTimes('hutch sandbox exec, namespace', exec, costs(exec, bare, 4))
}

export async function benchVmCommands(): Promise<void> {
  await using sandbox = await create()
  const { stdout } = await sandbox.commands.run('node', { stdin: BARE_SPAWNS, timeoutMs: 0 })
  const bare = stdout.trim().split('\n').map(Number)
  printTimes('vm: a bare spawn by Node (baseline)', bare)
  const running = await commandsIn(sandbox)
  printTimes('vm: a command', running, costs(running, bare, 1.5))

  await using native = await create({ backend: 'namespace' })
  const cell = (place: Sandbox, code: string): Promise<number> => timed(() => place.runCode(code, { timeoutMs: 0 }))
  const loop = 'n = 0\nfor i in range(1_000_000): n += i'
  printTimes('namespace: a first Python cell', [await cell(native, '1')])
  printTimes('vm: a first Python cell', [await cell(sandbox, '1')])
  const [fast, slow] = [await sample(() => cell(native, loop)), await sample(() => cell(sandbox, loop))]
  printTimes('namespace: a Python loop (baseline)', fast)
  printTimes('vm: a Python loop', slow, { text: `${(median(slow) / median(fast)).toFixed(1)} times` })
}
