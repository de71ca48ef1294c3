import type { Argument } from '../../protocol/offers.js'
import { refuseUnknown } from '../options.js'
import { CommandHandle, type CommandResult } from './command-handle.js'
import { checkListeners, connectionUnder, type OutputOptions } from './commands.js'
import type { Link } from './link.js'
import type { Encoding } from './output.js'

/** A type's name stands for an argument of that type with no further terms. */
export type ArgumentDeclaration = Argument['type'] | Partial<Argument>

export interface CommandDeclaration {
  description?: string
  /** A program and its arguments. `{name}` stands for the value of that argument, which never becomes a second word. */
  run: string[]
  args?: Record<string, ArgumentDeclaration>
  cwd?: string
  user?: string
  /** Default: a minute. */
  timeoutMs?: number
}

export interface RunOptions<E extends Encoding = 'text'> extends OutputOptions<E> {
  /** It can only shorten the command's own. */
  timeoutMs?: number | undefined
}

export async function runNamed<E extends Encoding>(
  link: Link,
  name: string,
  args: object,
  options: RunOptions<E>,
): Promise<CommandResult<E>> {
  const { signal, timeoutMs, encoding, onStdout, onStderr, ...unknown } = options
  refuseUnknown(unknown)
  checkListeners(options)
  const connection = connectionUnder(signal)
  const reply = await link.openNamed(name, { args, timeoutMs }, connection.signal)
  return (await CommandHandle.attach(link, reply, connection, options)).wait()
}
