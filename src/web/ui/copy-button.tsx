import { Check, Copy } from 'lucide-react'
import { type ReactNode, useState } from 'react'
import { Button } from './button.js'

/** Browsers have a clipboard only on loopback and over TLS. */
export function CopyButton({ text }: { text: string }): ReactNode {
  const [isCopied, setCopied] = useState(false)
  const copy = (): unknown => navigator.clipboard.writeText(text).then(() => setCopied(true))
  return (
    navigator.clipboard && (
      <Button
        kind="quiet"
        icon={isCopied ? Check : Copy}
        label={isCopied ? 'Copied' : 'Copy'}
        onClick={copy}
        onBlur={() => setCopied(false)}
      />
    )
  )
}
