import type { CodeContext, CodeError, Language } from '../../protocol/code-schemas.js'
import { HutchError } from '../../protocol/errors.js'
import { refuseUnknown, requireFunctions } from '../options.js'
import type { Link } from './link.js'
import { Output } from './output.js'

const DEFAULT_TIMEOUT_MS = 60_000
const MAX_RESULTS = 1000
const MAX_RESULT_CHARACTERS = 128 * 1024 * 1024

export interface RunCodeOptions {
  /** Runs in that language's default context. Default: `python`. */
  language?: Language
  /** One from `createCodeContext`, or its id. */
  context?: CodeContext | string
  /** After this the cell is interrupted, and ends with a `TimeoutError`. 0 is never. Default: one minute. */
  timeoutMs?: number
  onStdout?(text: string): unknown
  onStderr?(text: string): unknown
  onResult?(result: CodeResult): unknown
  onError?(error: CodeError): unknown
  /** Interrupts the cell, and rejects with the code `cancelled`. The context keeps its state. */
  signal?: AbortSignal
}

/** A value or something that was displayed, in each form that it has. Images and PDFs are in base64. */
export interface CodeResult {
  /** Whether it is the value of the cell's last expression. */
  isMainResult: boolean
  text?: string
  html?: string
  markdown?: string
  latex?: string
  svg?: string
  png?: string
  jpeg?: string
  pdf?: string
  json?: unknown
  /** Every form, by media type. */
  data: Record<string, string>
}

export interface Execution {
  /** The value of the last expression, as text. */
  text: string | undefined
  results: CodeResult[]
  /** What the cell raised. That is a result, and is not thrown. */
  error: CodeError | undefined
  stdout: string
  stderr: string
  /** The same, as lines with their ends. */
  logs: { stdout: string[]; stderr: string[] }
  /** Whether an output passed 2 MiB, or the results 1,000 or 128 MiB. The listeners get everything. */
  truncated: boolean
  timedOut: boolean
}

const FORMS = {
  text: 'text/plain',
  html: 'text/html',
  markdown: 'text/markdown',
  latex: 'text/latex',
  svg: 'image/svg+xml',
  png: 'image/png',
  jpeg: 'image/jpeg',
  pdf: 'application/pdf',
}

const LANGUAGES: Record<string, Language> = {
  ...{ python: 'python', javascript: 'javascript', typescript: 'typescript', bash: 'bash' },
  ...{ py: 'python', js: 'javascript', ts: 'typescript' },
}

export function languageOf(name = 'python'): Language {
  const key = `${name}`.trim().toLowerCase()
  if (Object.hasOwn(LANGUAGES, key)) return LANGUAGES[key] as Language
  throw new HutchError(
    'invalid_argument',
    `"${name}" is not a language here.`,
    'Use python, javascript, typescript or bash.',
  )
}

export function idOf(context: CodeContext | string): string {
  if (typeof context !== 'string') return context?.id
  return Object.hasOwn(LANGUAGES, context) ? languageOf(context) : context
}

export async function runCode(link: Link, code: string, options: RunCodeOptions): Promise<Execution> {
  const {
    language,
    context,
    timeoutMs = DEFAULT_TIMEOUT_MS,
    onStdout,
    onStderr,
    onResult,
    onError,
    signal,
    ...unknown
  } = options
  refuseUnknown(unknown)
  requireFunctions({ onStdout, onStderr, onResult, onError })
  if (context && language) throw new HutchError('invalid_argument', 'A context has its own language.', 'Give only one.')
  const contextId = idOf(context ?? languageOf(language))
  const outputs = { stdout: new Output('text', onStdout), stderr: new Output('text', onStderr) }
  const results: CodeResult[] = []
  let text: string | undefined
  let error: CodeError | undefined
  let characters = 0
  let dropped = false

  const reply = await link.open('code.run', { contextId, code, timeoutMs }, { signal })
  const { timedOut } = await reply.consume(async (head, body) => {
    if (head.type === 'error') {
      error = { name: head.name, value: head.value, traceback: head.traceback }
      await onError?.(error)
    } else if (head.type !== 'result') await outputs[head.type].push(body)
    else {
      const result = toResult(head.main, head.data)
      if (result.isMainResult) text = result.text
      for (const form of Object.values(head.data)) characters += form.length
      dropped ||= results.length === MAX_RESULTS || characters > MAX_RESULT_CHARACTERS
      if (!dropped) results.push(result)
      await onResult?.(result)
    }
  })
  await Promise.all([outputs.stdout.end(), outputs.stderr.end()])
  const [stdout, stderr] = [outputs.stdout.captured, outputs.stderr.captured]
  const truncated = dropped || outputs.stdout.truncated || outputs.stderr.truncated
  return {
    text,
    results,
    error,
    stdout,
    stderr,
    logs: { stdout: linesOf(stdout), stderr: linesOf(stderr) },
    truncated,
    timedOut,
  }
}

function toResult(isMainResult: boolean, data: Record<string, string>): CodeResult {
  const forms = Object.entries(FORMS).flatMap(([name, type]) => (type in data ? [[name, data[type]]] : []))
  return { isMainResult, ...Object.fromEntries(forms), ...parsed(data['application/json']), data }
}

function parsed(json: string | undefined): { json?: unknown } {
  try {
    return json === undefined ? {} : { json: JSON.parse(json) }
  } catch {
    return {}
  }
}

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? []
