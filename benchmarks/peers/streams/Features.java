import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** Turns the fields of one event at a time into the features that the stumps see. */
interface Features {
    double MOST_AMOUNT = 1e13;

    void reset();

    /** The parser stands at the field's value, and is left at its last token. */
    void read(String field, JsonParser parser) throws BadEvent;

    /** The array is reused for the next event. */
    double[] finish(byte[] key, String id) throws BadEvent;

    static String identifier(JsonParser parser) throws BadEvent {
        JsonToken token = parser.currentToken();
        BadEvent.unless(token == JsonToken.VALUE_STRING || token == JsonToken.VALUE_NUMBER_INT, "invalid_field");
        return parser.getString();
    }

    static double amount(JsonParser parser) throws BadEvent {
        double amount = parser.currentToken().isNumeric() ? parser.getDoubleValue() : Double.NaN;
        BadEvent.unless(Math.abs(amount) <= MOST_AMOUNT, "invalid_amount");
        return amount;
    }
}
