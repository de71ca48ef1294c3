import * as z from 'zod'

export const budgetShape = {
  /** `provider/model`, where `*` stands for anything. */
  models: z.array(z.string().trim().min(1).max(256)).max(100).optional(),
  /** In and out together, cached or not. */
  tokens: z.number().int().nonnegative().optional(),
  costUsd: z.number().nonnegative().optional(),
  requests: z.number().int().nonnegative().optional(),
}

export const budgetSchema = z.strictObject(budgetShape)

/** What a session and its forks may spend between them. What is absent is not limited. */
export type Budget = z.output<typeof budgetSchema>

export const spendingSchema = z.object({
  budget: budgetSchema,
  requests: z.number(),
  tokens: z.number(),
  /** Null once a model whose price is unknown has been used. */
  costUsd: z.number().nullable(),
})
export type Spending = z.output<typeof spendingSchema>
