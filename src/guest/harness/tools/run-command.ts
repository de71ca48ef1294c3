import * as z from 'zod'
import { Excerpt } from '../../../protocol/excerpt.js'
import { commandSchema } from '../../../protocol/schemas.js'
import { shell } from '../../processes/programs.js'
import { runProcess } from '../../processes/run.js'
import { defineTool } from './tool.js'

const DEFAULT_SECONDS = 300
const MAX_OUTPUT_BYTES = 30_000

export const runCommand = defineTool({
  name: 'run_command',
  description: `Runs a shell command in the project's folder, with no input and no terminal. Each call is a new shell. Returns stdout and stderr together, keeping the head and tail of ${MAX_OUTPUT_BYTES} bytes, and the exit code.`,
  input: z.object({
    command: commandSchema,
    timeout_seconds: z.number().positive().max(3600).nullish().describe(`Default: ${DEFAULT_SECONDS}.`),
  }),
  writes: true,
  commandToApprove: ({ command }) => command,
  async run({ command, timeout_seconds }, { signal }) {
    const seconds = timeout_seconds ?? DEFAULT_SECONDS
    const output = new Excerpt(MAX_OUTPUT_BYTES)
    // One pipe for both keeps their order.
    const { exitCode, timedOut } = await runProcess(shell(`exec 2>&1; ${command}`), {
      timeoutMs: Math.ceil(seconds * 1000),
      signal,
      onOutput: (_, bytes) => output.push(bytes),
    })
    const status = timedOut ? `[killed after ${seconds} s]` : `[exit code ${exitCode}]`
    return {
      output: `${output.toString().trimEnd()}\n${status}`.replace(/^\n/, ''),
      isError: timedOut || exitCode !== 0,
    }
  },
})
