import { kept } from '../live/store.js'

/** `system`, `light` or `dark`. */
export const theme = kept('theme', 'system')

export function followTheme(): void {
  const apply = (): void => document.documentElement.setAttribute('data-theme', theme.get())
  theme.subscribe(apply)
  apply()
}
