// Schemas for settings as people write them in YAML.
import * as z from 'zod'

/** A heading with nothing under it, which YAML reads as null, is an empty section. */
export const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((value) => value ?? {}, z.strictObject(shape))

export const table = <Value extends z.ZodType>(key: z.ZodString, value: Value) =>
  z.preprocess((entries) => entries ?? {}, z.record(key, value))

/** One of these, in any letter case. */
export const word = <const Words extends [string, ...string[]]>(...words: Words) =>
  z.string().trim().toLowerCase().pipe(z.enum(words))

/** One item may stand for a list of one. */
export const list = <List extends z.ZodType>(schema: List) =>
  z.preprocess((value) => (['string', 'number'].includes(typeof value) ? [value] : (value ?? [])), schema)
