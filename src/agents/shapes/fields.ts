// What the bodies of the Agents API have in common. Their names are OpenAI's.
import * as z from 'zod'
import type { Usage } from '../../protocol/events.js'

/** A field that is taken only as null, or with a value that asks for what Hutch does anyway. */
export function only(...values: (string | number | boolean)[]) {
  const error = `is not supported${values.length > 0 ? `, except as ${values.map((one) => JSON.stringify(one)).join(' or ')}` : ''}`
  return (values.length > 0 ? z.literal(values, error) : z.null(error)).nullish()
}

/** A list that is taken only when it is empty. */
export const noList = z.array(z.unknown()).max(0, 'is not supported').nullish()

export const idSchema = z.string().min(1).max(300)
export const instructionsSchema = z.string().max(256_000)

export const metadataSchema = z
  .record(z.string().min(1).max(64), z.string().max(512))
  .refine((pairs) => Object.keys(pairs).length <= 16, 'must have 16 pairs at most')
export type Metadata = z.output<typeof metadataSchema>

export const reasoningSchema = z.strictObject({ effort: only(), summary: only('auto') }).nullish()
export const serviceTierSchema = only('auto', 'default')
export const textSchema = z
  .strictObject({ format: z.looseObject({ type: only('text') }).nullish(), verbosity: only('medium') })
  .nullish()

/** Nothing is padded, whatever it says. */
export const streamOptionsSchema = z.strictObject({ include_obfuscation: z.boolean().optional() }).nullish()

export const pagingSchema = z.strictObject({
  after: z.string().max(100).optional(),
  limit: z.coerce.number().int().min(1).max(100).default(20),
  order: z.enum(['asc', 'desc']).default('desc'),
})
export type Paging = z.output<typeof pagingSchema>

export const pageSchema = <Item extends z.ZodType>(item: Item) =>
  z.object({
    object: z.literal('list'),
    data: z.array(item),
    first_id: z.string().nullable(),
    last_id: z.string().nullable(),
    has_more: z.boolean(),
  })

export const deletedSchema = <Name extends string>(name: Name) =>
  z.object({ id: z.string(), object: z.literal(name), deleted: z.boolean() })

export const tokenUsageSchema = z.object({
  input_tokens: z.number(),
  input_tokens_details: z.object({ cached_tokens: z.number(), cache_write_tokens: z.number() }),
  output_tokens: z.number(),
  output_tokens_details: z.object({ reasoning_tokens: z.number() }),
  total_tokens: z.number(),
})

/** Thinking is counted with the rest of the output. */
export const showUsage = (usage: Usage): z.output<typeof tokenUsageSchema> => ({
  input_tokens: usage.inputTokens,
  input_tokens_details: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
  output_tokens: usage.outputTokens,
  output_tokens_details: { reasoning_tokens: 0 },
  total_tokens: usage.inputTokens + usage.outputTokens,
})

export const secondsOf = (ms: number): number => Math.floor(ms / 1000)
