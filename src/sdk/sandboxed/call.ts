import { randomUUID } from 'node:crypto'
import { timeoutError } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { plain } from '../../protocol/plain-text.js'
import type { CommandOptions } from '../sandbox/commands.js'
import type { Sandbox } from '../sandbox/sandbox.js'
import { settle } from './outcome.js'
import { programOf } from './program.js'

export type CallOptions = Pick<CommandOptions, 'envs' | 'onStdout' | 'onStderr'> & { timeoutMs: number }

/** Calls a function in a new Node process. Its program is in the working folder, and so finds the modules there. */
export async function callIn(
  sandbox: Sandbox,
  expression: string,
  args: Buffer,
  options: CallOptions,
): Promise<unknown> {
  const { timeoutMs, envs, onStdout = printer(process.stdout), onStderr = printer(process.stderr) } = options
  const name = `.sandboxed-${randomUUID()}`
  const outcomePath = `/tmp/${name}`
  await sandbox.files.write(`${name}.cjs`, programOf(expression, outcomePath))
  try {
    const run = await sandbox.commands.run(`exec node ${name}.cjs`, {
      stdin: args,
      timeoutMs,
      envs,
      onStdout,
      onStderr,
    })
    if (run.timedOut) throw timeoutError('The function', timeoutMs, 'Raise its timeoutMs.')
    if (!(await sandbox.files.exists(outcomePath))) {
      const message = `The function's process exited with code ${run.exitCode} before it had a result.`
      throw new HutchError(
        'io_error',
        `${message}\n${plain(run.stderr).slice(-2000)}`.trim(),
        run.exitCode === 137 ? 'Give the sandbox more memoryMiB.' : 'Return a value instead of exiting.',
      )
    }
    return settle(await sandbox.files.readBytes(outcomePath))
  } finally {
    await Promise.allSettled([outcomePath, `${name}.cjs`].map((path) => sandbox.files.remove(path)))
  }
}

const printer = (stream: NodeJS.WriteStream) => (text: string) => void stream.write(plain(text))
