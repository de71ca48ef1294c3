import * as z from 'zod'
import type { Exit } from '../../../protocol/command-schemas.js'
import { Excerpt } from '../../../protocol/excerpt.js'
import { commandSchema } from '../../../protocol/schemas.js'
import { shell } from '../../processes/programs.js'
import { runProcess } from '../../processes/run.js'
import { MAX_RUNNING, statusOf } from '../background/commands.js'
import { defineTool, type Outcome, success, type ToolContext } from './tool.js'

const DEFAULT_SECONDS = 300
const MAX_OUTPUT_BYTES = 30_000

export const runCommand = defineTool({
  name: 'run_command',
  description: `Runs a shell command in the project's folder, with no input and no terminal. Each call is a new shell. Returns stdout and stderr together, keeping the head and tail of ${MAX_OUTPUT_BYTES} bytes, and the exit code.

For a server, a watcher or a long job, set "background" and use no "&". That returns at once with a process id and a log. Read the log with read_file; its last line is the exit code once the command has ended. Up to ${MAX_RUNNING} run at a time, also between turns.`,
  input: z
    .object({
      command: commandSchema.or(z.literal('')).nullish().describe('Required, unless "stop" is given.'),
      timeout_seconds: z
        .number()
        .positive()
        .max(3600)
        .nullish()
        .describe(`Default: ${DEFAULT_SECONDS}, and none in the background.`),
      background: z.boolean().nullish(),
      stop: z
        .number()
        .int()
        .nullish()
        .describe('The process id of a background command, to kill with all that it started. Needs no approval.'),
    })
    .refine(({ command, stop }) => !command !== !stop, {
      path: ['command'],
      error: 'Give either "command" or "stop".',
    }),
  writes: true,
  commandToApprove: ({ command }) => command || undefined,
  run({ command, timeout_seconds, background, stop }, context) {
    if (!command) return stopInBackground(stop ?? 0, context)
    if (background) return startInBackground(command, timeout_seconds ?? 0, context)
    return runToEnd(command, timeout_seconds ?? DEFAULT_SECONDS, context)
  },
})

async function runToEnd(command: string, seconds: number, { signal }: ToolContext): Promise<Outcome> {
  const output = new Excerpt(MAX_OUTPUT_BYTES)
  // One pipe for both keeps their order.
  const exit = await runProcess(shell(`exec 2>&1; ${command}`), {
    timeoutMs: Math.ceil(seconds * 1000),
    signal,
    onOutput: (_, bytes) => output.push(bytes),
  })
  return { output: withStatus(output.toString(), statusOf(exit, seconds)), isError: hasFailed(exit) }
}

async function startInBackground(command: string, seconds: number, context: ToolContext): Promise<Outcome> {
  const { pid, logPath, output, exit } = await context.background.start(command, seconds, context.signal)
  if (!exit) return success(withStatus(output, `[running in the background as process ${pid}; log: ${logPath}]`))
  const status = `[process ${pid} has ended already; log: ${logPath}]\n${statusOf(exit, seconds)}`
  return { output: withStatus(output, status), isError: hasFailed(exit) }
}

async function stopInBackground(pid: number, { background, signal }: ToolContext): Promise<Outcome> {
  const { wasRunning, logPath } = await background.stop(pid, signal)
  const what = wasRunning
    ? `Killed ${pid} and all that it started`
    : `${pid} had ended. Killed all that it left running`
  return success(`${what}. Its log is ${logPath}.`)
}

const withStatus = (output: string, status: string): string => `${output.trimEnd()}\n${status}`.replace(/^\n/, '')

const hasFailed = ({ exitCode, timedOut }: Exit): boolean => timedOut || exitCode !== 0
