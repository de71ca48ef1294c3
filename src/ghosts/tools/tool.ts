import * as z from 'zod'
import type { PackTool } from '../../broker/mcp/toolbox.js'
import { HutchError } from '../../protocol/errors.js'

/** A tool that runs on the host. Every failure but an abort is an outcome for the model. */
export function tool<Shape extends z.ZodRawShape>(
  name: string,
  description: string,
  shape: Shape,
  run: (input: z.output<z.ZodObject<Shape>>, signal: AbortSignal) => string | Promise<string>,
): PackTool {
  const schema = z.object(shape)
  const { $schema: _, ...inputSchema } = z.toJSONSchema(schema, { io: 'input' })
  return {
    ...{ name, description, inputSchema, ask: false },
    async run(input, signal) {
      try {
        // Some models send null for what they leave out.
        const given = Object.entries(input).filter(([, value]) => value !== null)
        return { output: await run(schema.parse(Object.fromEntries(given)), signal), isError: false }
      } catch (thrown) {
        if (signal.aborted) throw thrown
        if (thrown instanceof z.ZodError)
          return { output: `The arguments do not fit ${name}:\n${z.prettifyError(thrown)}`, isError: true }
        const { code, message, hint } = HutchError.from(thrown)
        // These may name the host's paths.
        const isHosts = ['internal', 'io_error', 'credential_error'].includes(code) || !(thrown instanceof HutchError)
        return { output: isHosts ? `${name} failed on the host (${code}).` : `${message} ${hint}`, isError: true }
      }
    },
  }
}
