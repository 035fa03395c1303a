/* C++ with virtual calls: builds, prints, parses, clones and visits an XML tree. */
#include "inputs.h"

#include <tinyxml2.h>

using namespace tinyxml2;

struct Census : XMLVisitor {
    long weight = 0, letters = 0;

    bool VisitEnter(const XMLElement &element, const XMLAttribute *) override
    {
        weight += element.IntAttribute("weight");
        return true;
    }
    bool Visit(const XMLText &text) override
    {
        letters += strlen(text.Value());
        return true;
    }
};

static void grow(XMLElement *parent, int depth)
{
    static const char *const names[] = { "part", "chapter", "section", "paragraph", "note" };
    for (int children = 2 + next_random() % 5; children > 0; children--) {
        XMLElement *child = parent->InsertNewChildElement(names[next_random() % 5]);
        if (next_random() % 4 == 0) child->SetAttribute("weight", int(next_random() % 1000));
        if (depth)
            grow(child, depth - 1);
        else
            child->SetText("salt & pepper, to taste");
    }
}

int main()
{
    XMLDocument original;
    grow(original.InsertEndChild(original.NewElement("book"))->ToElement(), 6);
    Census census;
    for (int round = 0; round < 40; round++) {
        XMLPrinter printer;
        original.Print(&printer);
        XMLDocument parsed, copy;
        if (parsed.Parse(printer.CStr()) != XML_SUCCESS) return 1;
        parsed.DeepCopy(&copy);
        for (int i = 0; i < 4; i++) copy.Accept(&census);
    }
    printf("%ld %ld\n", census.weight, census.letters);
}
