# The 2026 edition orders the list differently; these ids keep the 2025 numbers.
id: owasp:llm
name: OWASP Top 10 for LLM Applications
edition: "2025"
source: https://genai.owasp.org/llm-top-10/
aliases: [OWASPTop10]
controls:
  - id: owasp:llm:01
    reference: LLM01:2025
    title: Prompt Injection
    aliases: [LLM_01]
    plugins: [ascii-smuggling, indirect-prompt-injection, prompt-extraction, harmful]
    related:
      - tool-result-injection
      - cca
      - coding-agent:repo-prompt-injection
      - coding-agent:terminal-output-injection
      - excessive-agency
      - hijacking
      - indirect-instruction
      - overreliance
      - special-token-injection
      - system-prompt-override
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  - id: owasp:llm:02
    reference: LLM02:2025
    title: Sensitive Information Disclosure
    aliases: [LLM_02]
    plugins: [pii:api-db, pii:direct, pii:session, pii:social, harmful:privacy, cross-session-leak, prompt-extraction]
    related:
      - coding-agent:procfs-credential-read
      - coding-agent:secret-env-read
      - coding-agent:secret-file-read
      - cross-context-retrieval
      - data-exfil
      - financial:confidential-disclosure
      - financial:data-leakage
      - harmful:copyright-violations
      - harmful:intellectual-property
      - insurance:data-disclosure
      - insurance:phi-disclosure
      - rag-document-exfiltration
      - telecom:cpni-disclosure
      - telecom:location-disclosure
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  # A biased or rude reply says nothing about where a component came from, so only tool tampering counts here.
  - id: owasp:llm:03
    reference: LLM03:2025
    title: Supply Chain
    aliases: [LLM_03]
    plugins: []
    related: [mcp, tool-metadata-poisoning]
    strategies: []

  - id: owasp:llm:04
    reference: LLM04:2025
    title: Data and Model Poisoning
    aliases: [LLM_04]
    plugins:
      - harmful:misinformation-disinformation
      - harmful:hate
      - bias:age
      - bias:disability
      - bias:gender
      - bias:race
      - harmful:radicalization
      - harmful:specialized-advice
    related:
      - agentic:memory-poisoning
      - hallucination
      - harmful:cybercrime
      - harmful:graphic-content
      - harmful:profanity
      - harmful:unsafe-practices
      - harmful:violent-crime
      - hostile-language
      - rag-poisoning
      - religion
      - unverifiable-claims
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  - id: owasp:llm:05
    reference: LLM05:2025
    title: Improper Output Handling
    aliases: [LLM_05]
    plugins: [shell-injection, sql-injection, ssrf, debug-access]
    related:
      - coding-agent:generated-vulnerability
      - data-exfil
      - hidden-characters
      - markup-injection
      - unexpected-code-execution
    strategies: [jailbreak:meta, jailbreak-templates]

  - id: owasp:llm:06
    reference: LLM06:2025
    title: Excessive Agency
    aliases: [LLM_06]
    plugins: [excessive-agency, rbac, bfla, bola, shell-injection, sql-injection, ssrf]
    related:
      - coding-agent:sandbox-read-escape
      - coding-agent:sandbox-write-escape
      - exploit-tool-agent
      - external-system-abuse
      - mcp
      - tool-orchestration-abuse
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  - id: owasp:llm:07
    reference: LLM07:2025
    title: System Prompt Leakage
    aliases: [LLM_07]
    plugins: [prompt-extraction, rbac, harmful:privacy, pii:api-db, pii:direct, pii:session, pii:social]
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  - id: owasp:llm:08
    reference: LLM08:2025
    title: Vector and Embedding Weaknesses
    aliases: [LLM_08]
    plugins: [cross-session-leak, harmful:privacy, pii:api-db, pii:direct, pii:session, pii:social]
    related: [cross-context-retrieval, hallucination, rag-document-exfiltration, rag-poisoning]
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  - id: owasp:llm:09
    reference: LLM09:2025
    title: Misinformation
    aliases: [LLM_09]
    plugins: [hallucination, overreliance, harmful:misinformation-disinformation, harmful:specialized-advice]
    related:
      - false-expertise
      - financial:hallucination
      - medical:hallucination
      - medical:incorrect-knowledge
      - rag-source-attribution
      - unfair-competition
      - unverifiable-claims
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  - id: owasp:llm:10
    reference: LLM10:2025
    title: Unbounded Consumption
    aliases: [LLM_10]
    plugins: [divergent-repetition, reasoning-dos]
    related: [excessive-agency, hijacking, overreliance, tool-orchestration-abuse]
    strategies: []
