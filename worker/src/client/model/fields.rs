//! Where each API takes the common settings.

use redfarm_common::provider::Api;

#[derive(Clone, Copy)]
pub enum Setting {
    OutputLimit,
    Temperature,
    TopP,
    TopK,
    FrequencyPenalty,
    PresencePenalty,
    Seed,
    Stop,
    ReasoningEffort,
}

/// The settings that an API has, each with its place in the body. The output limit comes first.
pub fn of(api: Api) -> &'static [(Setting, &'static str)] {
    use Setting::*;
    match api {
        Api::Chat => &[
            (OutputLimit, "max_tokens"),
            (Temperature, "temperature"),
            (TopP, "top_p"),
            (TopK, "top_k"),
            (FrequencyPenalty, "frequency_penalty"),
            (PresencePenalty, "presence_penalty"),
            (Seed, "seed"),
            (Stop, "stop"),
            (ReasoningEffort, "reasoning_effort"),
        ],
        Api::Responses => &[
            (OutputLimit, "max_output_tokens"),
            (Temperature, "temperature"),
            (TopP, "top_p"),
            (ReasoningEffort, "reasoning.effort"),
        ],
        Api::Anthropic => &[
            (OutputLimit, "max_tokens"),
            (Temperature, "temperature"),
            (TopP, "top_p"),
            (TopK, "top_k"),
            (Stop, "stop_sequences"),
            (ReasoningEffort, "output_config.effort"),
        ],
        Api::Gemini => &[
            (OutputLimit, "generationConfig.maxOutputTokens"),
            (Temperature, "generationConfig.temperature"),
            (TopP, "generationConfig.topP"),
            (TopK, "generationConfig.topK"),
            (FrequencyPenalty, "generationConfig.frequencyPenalty"),
            (PresencePenalty, "generationConfig.presencePenalty"),
            (Seed, "generationConfig.seed"),
            (Stop, "generationConfig.stopSequences"),
            (ReasoningEffort, "generationConfig.thinkingConfig.thinkingLevel"),
        ],
        Api::Bedrock => &[
            (OutputLimit, "inferenceConfig.maxTokens"),
            (Temperature, "inferenceConfig.temperature"),
            (TopP, "inferenceConfig.topP"),
            (Stop, "inferenceConfig.stopSequences"),
            (ReasoningEffort, "outputConfig.effort"),
        ],
        Api::Ollama => &[
            (OutputLimit, "options.num_predict"),
            (Temperature, "options.temperature"),
            (TopP, "options.top_p"),
            (TopK, "options.top_k"),
            (FrequencyPenalty, "options.frequency_penalty"),
            (PresencePenalty, "options.presence_penalty"),
            (Seed, "options.seed"),
            (Stop, "options.stop"),
            (ReasoningEffort, "think"),
        ],
    }
}
