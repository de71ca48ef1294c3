import * as z from 'zod'
import { languageSchema } from '../../../protocol/code-schemas.js'
import { HutchError } from '../../../protocol/errors.js'
import type { CodeResult } from '../../sandbox/code.js'
import type { Call } from '../call.js'
import { clip, MAX_TEXT_BYTES, Printout } from '../printout.js'
import { CUT, declare, inMs, printed, RUNS, sandboxId, timeoutSeconds } from './declaration.js'

const MAX_RESULTS = 32
const MAX_NAME_BYTES = 256
const MAX_ERROR_BYTES = 4096

const shown = z.object({
  text: z.string(),
  image: z.number().optional().describe('Which of the images that come with this result it is, from 1.'),
  image_left_out: z.string().optional().describe('Why its image does not come with this result.'),
})

export const runCode = declare({
  title: 'Run code',
  description: `Runs a cell of code in an isolated Linux sandbox, as a notebook does: variables and imports stay for the next cell of that language. Gives what it printed and the value of its last expression. Plots and other displayed images come back as images. Python is IPython. ${CUT}`,
  annotations: RUNS,
  input: z.strictObject({
    code: z.string(),
    language: languageSchema.default('python'),
    timeout_seconds: timeoutSeconds.describe('After this the cell is interrupted. Its variables stay.'),
    sandbox_id: sandboxId,
  }),
  output: z.object({
    results: z.array(shown).describe('What it displayed, and its value.'),
    results_left_out: z.number().optional().describe('How many more there were before the last.'),
    error: z.object({ name: z.string(), message: z.string(), traceback: z.string() }).optional(),
    ...printed,
    timed_out: z.boolean(),
    sandbox_id: z.string(),
  }),
  async run({ code, language, timeout_seconds, sandbox_id }, call, { holdings }) {
    const sandbox = await holdings.use(sandbox_id, call)
    const printout = new Printout()
    const kept: CodeResult[] = []
    let count = 0
    const { error, timedOut } = await sandbox.runCode(code, {
      ...{ language, timeoutMs: inMs(timeout_seconds), signal: call.signal, ...printout.listeners(call.report) },
      // The last place goes to the latest, since that is the cell's value.
      onResult(result) {
        kept[Math.min(count++, MAX_RESULTS - 1)] = result
      },
    })

    let { truncated } = printout.fields
    const within = (limit: number, whole: string): string => {
      const part = clip(whole, limit)
      truncated ||= part.truncated
      return part.text
    }
    const share = MAX_TEXT_BYTES / kept.length
    return {
      results: kept.map((result) => ({ text: within(share, textOf(result)), ...imageOf(result, call) })),
      results_left_out: count - kept.length || undefined,
      error: error && {
        name: within(MAX_NAME_BYTES, error.name),
        message: within(MAX_ERROR_BYTES, error.value),
        traceback: within(MAX_ERROR_BYTES, error.traceback),
      },
      ...{ ...printout.fields, truncated, timed_out: timedOut, sandbox_id: sandbox.id },
    }
  },
})

/** For Markdown, JSON and the like, `text` is only the name of a class. A table has a better one than its HTML. */
function textOf({ text, markdown, latex, html, svg, data }: CodeResult): string {
  const isName = text === undefined || /^<IPython\.[\w.]+ object>$/.test(text)
  return (isName ? (markdown ?? data['application/json'] ?? latex ?? html ?? svg ?? text) : text) ?? ''
}

function imageOf({ png, jpeg }: CodeResult, call: Call): Omit<z.input<typeof shown>, 'text'> {
  const base64 = png ?? jpeg
  if (base64 === undefined) return {}
  try {
    call.show(Buffer.from(base64, 'base64'))
    return { image: call.images.length }
  } catch (error) {
    return { image_left_out: HutchError.from(error).message }
  }
}
