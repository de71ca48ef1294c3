// Signing a browser in to the app, in the HTTP API. Clients import only the types.
import * as z from 'zod'
import { variablesSchema } from './network-api.js'

export const linkRequestSchema = z.strictObject({
  /** On loopback. Default: the one that browsers were signed in at, or else 4883. */
  port: z.number().int().min(0).max(65_535).optional(),
  /** Where the browser finds that port, if a proxy stands in between. */
  url: z
    .string()
    .trim()
    .refine(
      (text) => /^https?:\/\/[^@/?#]+\/?$/i.test(text) && URL.canParse(text),
      'must be an http(s) URL with no path',
    )
    .optional(),
  /** They stand for those of every signed-in browser, which has none, until the daemon stops. */
  variables: variablesSchema.default({}),
})
export type LinkRequest = z.output<typeof linkRequestSchema>

export const signInLinkSchema = z.object({ url: z.string(), port: z.number(), expiresAt: z.string() })
export type SignInLink = z.output<typeof signInLinkSchema>

export const signedInSchema = z.object({ token: z.string() })
export type SignedIn = z.output<typeof signedInSchema>
