import type { ToolkitOptions } from './options.js'
import type { Toolkit } from './toolkit.js'

/** The tools of `hutch mcp serve`, for a model loop of your own. `await using` kills what they have made. */
export async function openToolkit(options: ToolkitOptions = {}): Promise<Toolkit> {
  // Their schemas need zod, which would slow every import of this package.
  const { Toolkit } = await import('./toolkit.js')
  return new Toolkit(options)
}
