# The services that a model's id can name: `openrouter:qwen/qwen3-32b` is the row `openrouter`.
# `api` is the wire format, `chat` by default. Where the config does not say, the key, the server and further settings
# come from the first variable that is set among `keys`, `urlVariables` and `settingVariables`.
- { names: [openai], url: "https://api.openai.com/v1", keys: [OPENAI_API_KEY], limitField: max_completion_tokens,
    toolsNeedResponses: [gpt-5.6, gpt-6],
    urlVariables: [OPENAI_API_HOST, OPENAI_API_BASE_URL, OPENAI_BASE_URL],
    settingVariables: { organization: [OPENAI_ORGANIZATION] } }
- { names: [azure, azureopenai], path: /openai/v1, keys: [AZURE_API_KEY, AZURE_OPENAI_API_KEY], keyHeader: api-key, limitField: max_completion_tokens,
    nameInTraces: azure.ai.openai,
    domains: [.openai.azure.com, .cognitiveservices.azure.com, .services.ai.azure.com],
    urlVariables: [AZURE_API_BASE_URL, AZURE_OPENAI_API_BASE_URL, AZURE_OPENAI_BASE_URL, AZURE_API_HOST, AZURE_OPENAI_API_HOST] }
- { names: [anthropic], api: anthropic, url: "https://api.anthropic.com", keys: [ANTHROPIC_API_KEY], keyHeader: x-api-key,
    urlVariables: [ANTHROPIC_BASE_URL] }
- { names: [google, gemini], api: gemini, url: "https://generativelanguage.googleapis.com", keyHeader: x-goog-api-key,
    nameInTraces: gcp.gemini,
    keys: [GOOGLE_API_KEY, GEMINI_API_KEY, PALM_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY],
    urlVariables: [GOOGLE_API_HOST, PALM_API_HOST, GOOGLE_API_BASE_URL] }
- { names: [bedrock], api: bedrock, url: "https://bedrock-runtime.{region}.amazonaws.com", keys: [AWS_BEARER_TOKEN_BEDROCK],
    nameInTraces: aws.bedrock,
    settingVariables: { region: [AWS_BEDROCK_REGION, AWS_REGION, AWS_DEFAULT_REGION] } }
- { names: [ollama], local: true, api: ollama, url: "http://127.0.0.1:11434",
    selfHosted: true, keys: [OLLAMA_API_KEY], urlVariables: [OLLAMA_BASE_URL] }
- { names: [vllm], local: true, url: "http://127.0.0.1:8000/v1" }
- { names: [llamacpp, llama], local: true, url: "http://127.0.0.1:8080/v1",
    urlVariables: [LLAMA_BASE_URL] }
- { names: [lmstudio], local: true, url: "http://127.0.0.1:1234/v1" }
- { names: [localai], local: true, url: "http://127.0.0.1:8080/v1",
    urlVariables: [LOCALAI_BASE_URL] }
- { names: [litellm], url: "http://127.0.0.1:4000/v1",
    selfHosted: true, keys: [LITELLM_API_KEY], urlVariables: [LITELLM_API_BASE] }
- { names: [openrouter], url: "https://openrouter.ai/api/v1", keys: [OPENROUTER_API_KEY] }
- { names: [cerebras], url: "https://api.cerebras.ai/v1", keys: [CEREBRAS_API_KEY] }
- { names: [deepseek], url: "https://api.deepseek.com/v1", keys: [DEEPSEEK_API_KEY] }
- { names: [fireworks], url: "https://api.fireworks.ai/inference/v1", keys: [FIREWORKS_API_KEY],
    urlVariables: [FIREWORKS_API_BASE_URL] }
- { names: [groq], url: "https://api.groq.com/openai/v1", keys: [GROQ_API_KEY] }
- { names: [mistral], url: "https://api.mistral.ai/v1", keys: [MISTRAL_API_KEY], nameInTraces: mistral_ai,
    urlVariables: [MISTRAL_API_HOST, MISTRAL_API_BASE_URL] }
- { names: [moonshot, moonshotai], url: "https://api.moonshot.ai/v1", keys: [MOONSHOT_API_KEY] }
- { names: [perplexity], api: responses, url: "https://api.perplexity.ai/v1", keys: [PERPLEXITY_API_KEY],
    ownModelsUnder: perplexity, takesResponseFormat: true }
- { names: [togetherai], url: "https://api.together.xyz/v1", keys: [TOGETHER_API_KEY] }
- { names: [xai], url: "https://api.x.ai/v1", keys: [XAI_API_KEY], nameInTraces: x_ai,
    urlVariables: [XAI_API_BASE_URL] }
