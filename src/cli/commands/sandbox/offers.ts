import { HutchError } from '../../../protocol/errors.js'
import type { Offering } from '../../../protocol/offers.js'
import { Sandbox } from '../../../sdk/sandbox/sandbox.js'
import { printTable } from '../../format.js'
import { guestOutput, printJson } from '../../terminal.js'
import { connect } from './connect.js'

type Listed = Offering['commands'][number]

/** The part of a named command's JSON Schema that is read here. */
interface Parameters {
  properties?: Record<string, { type?: string; enum?: string[] }>
  required?: string[]
}

export async function capabilities(id: string, { json }: { json?: boolean }): Promise<void> {
  const offering = await (await Sandbox.find(id)).capabilities()
  if (json) printJson(offering)
  else printTable(rowsOfOffering(offering))
}

export function rowsOfOffering({ capabilities, commands }: Offering): string[][] {
  const rows = commands.flatMap((command, index) => [
    [index === 0 ? 'Commands' : '', usageOf(command)],
    ...(command.description ? [['', `  ${command.description.trim()}`]] : []),
  ])
  return [['Capabilities', capabilities.join(', ') || 'none'], ...rows]
}

function usageOf({ name, inputSchema }: Listed): string {
  const { properties = {}, required = [] }: Parameters = inputSchema
  const words = Object.entries(properties).map(([key, { type, enum: choices }]) => {
    const word = `${key}=${choices?.join('|') ?? type?.toUpperCase()}`
    return required.includes(key) ? word : `[${word}]`
  })
  return [name, ...words].join(' ')
}

export async function run(id: string, name: string, words: string[], { timeout }: { timeout?: number }): Promise<void> {
  const sandbox = await connect(id)
  const { properties = {} }: Parameters =
    (await sandbox.capabilities()).commands.find((one) => one.name === name)?.inputSchema ?? {}
  const args = words.map((word) => {
    const [key = '', text] = word.split(/=(.*)/s)
    if (text === undefined)
      throw new HutchError(
        'invalid_argument',
        `"${word}" is not NAME=value.`,
        '"hutch sandbox capabilities" lists the arguments.',
      )
    return [key, typed(text, properties[key]?.type)]
  })
  const outputs = { onStdout: guestOutput(process.stdout), onStderr: guestOutput(process.stderr) }
  const { exitCode, timedOut } = await sandbox.run(name, Object.fromEntries(args), {
    ...outputs,
    encoding: 'bytes',
    timeoutMs: timeout,
  })
  if (timedOut)
    throw new HutchError('timeout', `The command ${name} took too long.`, 'Its template says how long it may take.')
  process.exitCode = exitCode
}

/** What is not of its type stays text, for the daemon to refuse. */
function typed(text: string, type = 'string'): unknown {
  if (type === 'boolean') return { true: true, false: false }[text.trim().toLowerCase()] ?? text
  return type !== 'string' && text.trim() && Number.isFinite(Number(text)) ? Number(text) : text
}
